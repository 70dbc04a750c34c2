/* The fold kernel of the type LANE. m0 is the map, m1 the sources, m2 the entries and m3 any slots.
 * With FIXED_OP it has that one operation and no scan; with REAL it can divide and sum invariantly.
 */
#include "device/arithmetic.inc"
#include "device/slice.h"
#include "device/slots.h"

#define LANE CHOSEN_LANE

/* One group's sources or entries, in one lane. */
typedef struct {
  GLOBAL char *data;
  u64 step;
  int storage;
  GLOBAL const u32 *columns;
  u32 count, base, column_words, row, compact;
} side;

INLINE u32 index_of(side s, u32 j) {
  GLOBAL const u32 *column = s.columns + j * s.column_words;
  const u32 word = column[1 + (s.row >> s.compact)];
  return s.base + column[0] + (s.compact ? word >> (s.row & 1) * 16 & 0xffff : word);
}

#ifdef OWN_STORAGE
INLINE u32 lane_size(int storage) {
  return storage == SEAM_F32 ? 4 : storage == SEAM_F16 || storage == SEAM_BF16 ? 2 : 1;
}

INLINE LANE load(side s, u32 index) {
  GLOBAL const char *at = s.data + index * s.step;
  if (s.storage == SEAM_F32) return *(GLOBAL const f32 *)at;
  return widen(format_of(s.storage),
               lane_size(s.storage) == 2 ? *(GLOBAL const uint16_t *)at : *(GLOBAL const u8 *)at);
}

INLINE void store(side s, u32 index, LANE value) {
  GLOBAL char *at = s.data + index * s.step;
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

INLINE LANE load(side s, u32 index) { return *(GLOBAL const LANE *)(s.data + index * s.step); }

INLINE void store(side s, u32 index, LANE value) {
  *(GLOBAL LANE *)(s.data + index * s.step) = value;
}
#endif

INLINE LANE OF_LANE(term)(side s, u32 j) { return load(s, index_of(s, j)); }

#ifdef FIXED_OP
#define LOADS_AT_ONCE 4
#endif
#include "kernel/group.inc"

INLINE void scan_group(int op, side terms, side root) {
  const u32 first = index_of(terms, 0), at = index_of(root, 0);
  const LANE old = load(root, at);
  OF_LANE(scan_state) state = {old, old, old};
  for (u32 t = 0; t + 1 < terms.count; t++) {
    const LANE term = load(terms, first + t);
    store(terms, first + t, state.now);
    OF_LANE(scan_term)(op, &state, term, index_of(terms, t + 1));
  }
  store(root, at, state.now);
}

INLINE void run_group(int op, u32 mode, u32 divisor, side from, side to) {
#ifndef FIXED_OP
  if (mode == FOLD_SCAN) {
    scan_group(op, from, to);
    return;
  }
#endif
  const LANE result = OF_LANE(fold_group)(op, mode, divisor, from, to);
  for (u32 j = 0; j < to.count; j++) store(to, index_of(to, j), result);
}

#ifdef FIXED_OP
/* The faces, edges and corners of a mesh. `count` is a constant, so all loads go out together. */
INLINE void fold_copies(side s, u32 count) {
  u32 at[8];
  UNROLLED for (u32 j = 0; j < count; j++) at[j] = index_of(s, j);
  LANE result = load(s, at[0]);
  UNROLLED for (u32 j = 1; j < count; j++) {
    result = OF_LANE(combine)(FIXED_OP, result, load(s, at[j]));
  }
  UNROLLED for (u32 j = 0; j < count; j++) store(s, at[j], result);
}
#endif

INLINE side moved(side s, u64 bytes) {
  s.data += bytes;
  return s;
}

#define SIDE(memory, array, base)                                                                  \
  {(memory) + NUMBER((array) + ARRAY_OFFSET), NUMBER((array) + ARRAY_STEP),                        \
   (int)NUMBER((array) + ARRAY_STORAGE), head + HEAD_WORDS, 0, (base),                             \
   1 + ((groups + compact) >> compact), row, compact}

KERNEL {
  /* Neighbouring threads take neighbouring lanes, then neighbouring groups. */
  const u32 team = (u32)NUMBER(RUN_TEAM);
  u32 chunk = BLOCK, item = THREAD, first_lane = 0;
  if (team > 1) {
    const u32 member = BLOCK % team * BLOCK_THREADS + THREAD;
    chunk = BLOCK / team;
    item = member / team;
    first_lane = member % team;
  }
  const u32 number = chunk * (BLOCK_THREADS / SLICE_GROUPS) + item / SLICE_GROUPS;
  if (number >= (u32)NUMBER(RUN_SLICES)) return;
  const slice s = ((GLOBAL const slice *)m0)[number + (u32)(NUMBER(RUN_SLICES) >> 32)];
  const u32 row = item % SLICE_GROUPS, groups = s.shape & 0xff;
  const u32 compact = s.shape >> SHAPE_COMPACT & 1;
  if (row >= groups) return;
  GLOBAL const u32 *head = (GLOBAL const u32 *)m0 + s.pattern;
  side from = SIDE(m1, RUN_SOURCES, s.source_base), to = SIDE(m2, RUN_ENTRIES, s.entry_base);
  const u32 width = (u32)NUMBER(RUN_WIDTH), planes = (u32)NUMBER(RUN_PLANES);

#ifdef FIXED_OP
  const int op = FIXED_OP;
  const u32 copies = s.shape >> SHAPE_COPIES;
  if ((copies == 2 || copies == 4 || copies == 8) && width == team) {
    to.data += first_lane * sizeof(LANE);
    for (u32 plane = 0; plane < planes; plane++, to.data += NUMBER(RUN_ENTRIES + ARRAY_PLANE)) {
      if (copies == 2)
        fold_copies(to, 2);
      else if (copies == 4)
        fold_copies(to, 4);
      else
        fold_copies(to, 8);
    }
    return;
  }
#else
  const int op = (int)NUMBER(RUN_OP);
#endif

  from.count = head[HEAD_SOURCES];
  to.count = head[HEAD_ENTRIES];
  to.columns += from.count * from.column_words;
  const u32 messages = (u32)NUMBER(RUN_MESSAGES);
  if (messages != MESSAGES_NEITHER) {
    const bool written = messages & MESSAGES_WRITTEN;
    GLOBAL char *message =
        (written ? to.data : from.data) + head[HEAD_BEFORE] * NUMBER(RUN_ENTRY_BYTES);
    if (messages & MESSAGES_IN_SLOTS) {
      GLOBAL const slot_link *link = (GLOBAL const slot_link *)m3 + head[HEAD_PEER];
      GLOBAL const slot_pair *slots = written ? &link->out : &link->in;
      if (head[HEAD_MESSAGE] * NUMBER(RUN_ENTRY_BYTES) <= slots->room) message = m3 + slots->next;
    }
    message += head[HEAD_MESSAGE] * NUMBER(RUN_WIRE_OFFSET);
    from.data = written ? from.data : message;
    to.data = written ? message : to.data;
  }
  for (u32 plane = 0; plane < planes; plane++) {
    for (u32 lane = first_lane; lane < width; lane += team)
      run_group(op, s.shape >> SHAPE_MODE & 0xff, head[HEAD_DIVISOR],
                moved(from, (u64)lane * lane_size(from.storage)),
                moved(to, (u64)lane * lane_size(to.storage)));
    from.data += NUMBER(RUN_SOURCES + ARRAY_PLANE);
    to.data += NUMBER(RUN_ENTRIES + ARRAY_PLANE);
  }
}
