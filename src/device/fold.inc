/* The fold kernel of the type LANE, for any slices. With FIXED_OP it has that one operation and no
 * scan. If it follows slot_steps.inc, it can end by signalling and awaiting the peers. */
#include "device/arithmetic.inc"
#include "device/slice.inc"
#include "device/slots.h"

#define LANE CHOSEN_LANE

/* One group's sources or entries, in one lane. */
typedef struct {
  GLOBAL char *data;
  u64 shift; /* to the lane and the plane */
  u32 step;
  int storage;
  GLOBAL const u32 *columns;
  u32 count, base, shape, row;
  bool swept; /* the groups have no sources, so they go through the array in order */
  /* For a packed side. */
  bool packed, in_slots, written;
  GLOBAL const packed_place *places;
  GLOBAL char *scratch, *links;
  u32 entry_bytes, wire_offset;
} side;

INLINE u32 index_of(side s, u32 j) {
  return s.base + index_in(s.columns + j * column_words(s.shape), s.shape, s.row);
}

INLINE GLOBAL char *packed_start(side s, packed_place p) {
  if (p.peer == IN_SCRATCH) return s.scratch;
  if (s.in_slots) {
    GLOBAL const slot_link *link = (GLOBAL const slot_link *)s.links + p.peer;
    GLOBAL const slot_pair *slots = s.written ? &link->out : &link->in;
    if ((u64)p.count * s.entry_bytes <= slots->room) return s.links + slots->next;
  }
  return s.data + (u64)p.before * s.entry_bytes;
}

/* The address of an index of the j-th column. */
INLINE GLOBAL char *address_of(side s, u32 j, u32 index) {
  const u64 offset = s.shift + (u64)index * s.step;
  if (!s.packed) return s.data + offset;
  const packed_place p = s.places[j];
  return packed_start(s, p) + (u64)p.count * s.wire_offset + offset;
}

#ifdef OWN_STORAGE
INLINE u32 lane_size(int storage) {
  return storage == SEAM_F32 ? 4 : storage == SEAM_F16 || storage == SEAM_BF16 ? 2 : 1;
}

INLINE LANE load(side s, u32 j, u32 index) {
  GLOBAL const char *at = address_of(s, j, index);
  if (s.storage == SEAM_F32) return *(GLOBAL const f32 *)at;
  return widen(format_of(s.storage),
               lane_size(s.storage) == 2 ? *(GLOBAL const uint16_t *)at : *(GLOBAL const u8 *)at);
}

INLINE void store(side s, u32 j, u32 index, LANE value) {
  GLOBAL char *at = address_of(s, j, index);
  const u32 code = round_to_narrow(format_of(s.storage), value);
  if (s.storage == SEAM_F32)
    *(GLOBAL f32 *)at = value;
  else if (lane_size(s.storage) == 2)
    *(GLOBAL uint16_t *)at = (uint16_t)code;
  else
    *(GLOBAL u8 *)at = (u8)code;
}
#else
#define lane_size(storage) sizeof(LANE)

INLINE LANE load(side s, u32 j, u32 index) {
  GLOBAL const LANE *at = (GLOBAL const LANE *)address_of(s, j, index);
  return s.swept ? load_with_line(at) : *at;
}

INLINE void store(side s, u32 j, u32 index, LANE value) {
  *(GLOBAL LANE *)address_of(s, j, index) = value;
}
#endif

INLINE LANE OF_LANE(term)(side s, u32 j) { return load(s, j, index_of(s, j)); }

#ifdef FIXED_OP
#define LOADS_AT_ONCE 2
#endif
#include "kernel/group.inc"

INLINE void scan_group(int op, side terms, side root) {
  const u32 first = index_of(terms, 0), at = index_of(root, 0);
  const LANE old = load(root, 0, at);
  OF_LANE(scan_state) state = {old, old, old};
  for (u32 t = 0; t + 1 < terms.count; t++) {
    const LANE term = load(terms, 0, first + t);
    store(terms, 0, first + t, state.now);
    OF_LANE(scan_term)(op, &state, term, index_of(terms, t + 1));
  }
  store(root, 0, at, state.now);
}

INLINE void run_group(int op, u32 mode, u32 divisor, side from, side to) {
#ifdef FIXED_OP
  op = FIXED_OP;
#else
  if (mode == FOLD_SCAN) {
    scan_group(op, from, to);
    return;
  }
#endif
  const LANE result = OF_LANE(fold_group)(op, mode, divisor, from, to);
  ROLLED for (u32 j = 0; j < to.count; j++) store(to, j, index_of(to, j), result);
}

/* The sides come with what a launch says of them. This adds what the slice does. */
INLINE void run_slice(GLOBAL const u32 *map, slice s, launch_field f, position p, side from,
                      side to) {
  GLOBAL const u32 *head = map + s.pattern;
  from.shape = to.shape = s.shape;
  from.base = s.source_base;
  to.base = s.entry_base;
  from.count = head[HEAD_SOURCES];
  to.count = head[HEAD_ENTRIES];
#ifndef FIXED_OP /* where it would cost registers, and most such sums go by tiles */
  to.swept = from.count == 0;
#endif
  from.packed = s.shape & SHAPE_PACKED_SOURCES;
  to.packed = s.shape & SHAPE_PACKED_ENTRIES;
  from.columns = head + HEAD_WORDS;
  to.columns = from.columns + from.count * column_words(s.shape);
  from.places = (GLOBAL const packed_place *)(to.columns + to.count * column_words(s.shape));
  to.places = from.places + (from.packed ? from.count : 0);
  ROLLED for (u32 lane = p.lane; lane < f.width; lane += f.lane_threads) {
    from.shift = p.plane * f.sources.plane + (u64)lane * lane_size(from.storage);
    to.shift = p.plane * f.entries.plane + (u64)lane * lane_size(to.storage);
    run_group((int)f.op, s.shape >> SHAPE_MODE_SHIFT, head[HEAD_DIVISOR], from, to);
  }
}

#if defined(SIGNALS_PEERS) && defined(__CUDA_ARCH__)
#undef SEAM_BOUNDS
#define SEAM_BOUNDS BLOCK_THREADS, 3 /* or ptxas spills a little, to fit a fourth block */
#endif

FOLD_KERNEL {
  FIND_FIELD(field);
  const uint32_t block = BLOCK - (field > 0 ? launch.fields[field - 1].end_block : 0);
  const uint32_t chunks = (launch.count - 1) / BLOCK_WARPS + 1;
  const position p = position_of(block, THREAD, launch.fields[field].lane_threads, chunks);
  const u32 number = p.chunk * BLOCK_WARPS + p.warp;
  GLOBAL const slice *s = (GLOBAL const slice *)m0 + launch.first + number;
  if (number < launch.count && p.row < groups_in(s->shape)) {
    const launch_field f = launch.fields[field];
    side from = {SOURCES_OF(field) + f.sources.offset, 0, f.sources.step, (int)f.sources.storage};
    side to = {ENTRIES_OF(field) + f.entries.offset, 0, f.entries.step, (int)f.entries.storage};
    from.row = to.row = p.row;
    from.in_slots = launch.reads_slots;
    to.in_slots = launch.writes_slots;
    to.written = true;
    from.scratch = to.scratch = m1 + launch.scratch_offset;
    from.links = to.links = m2;
    from.entry_bytes = to.entry_bytes = launch.entry_bytes;
    from.wire_offset = to.wire_offset = f.wire_offset;
    run_slice((GLOBAL const u32 *)m0, *s, f, p, from, to);
  }
#ifdef SIGNALS_PEERS
  if (launch.signalled_links)
    signal_and_await_all(m2, launch.signalled_links, launch.blocks, launch.timeout, m3);
#endif
}
