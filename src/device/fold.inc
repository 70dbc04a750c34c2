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

#define IDENTITY(op, s) OF_LANE(identity)(op, (s).storage)
#else
#define lane_size(storage) sizeof(LANE)
#define IDENTITY(op, s) OF_LANE(identity)(op)

INLINE LANE load(side s, u32 index) { return *(GLOBAL const LANE *)(s.data + index * s.step); }

INLINE void store(side s, u32 index, LANE value) {
  *(GLOBAL LANE *)(s.data + index * s.step) = value;
}
#endif

#ifdef FIXED_OP
enum { BATCH = 4 }; /* loads that are under way at once */
#else
enum { BATCH = 1 };
#endif

INLINE LANE fold_onto(int op, LANE result, side s, u32 first) {
  for (u32 j = first; j < s.count; j += BATCH) {
    LANE terms[BATCH];
    UNROLLED for (u32 k = 0; k < BATCH; k++) {
      terms[k] = load(s, index_of(s, LESSER(j + k, s.count - 1)));
    }
    UNROLLED for (u32 k = 0; k < BATCH; k++) {
      if (j + k < s.count) result = OF_LANE(combine)(op, result, terms[k]);
    }
  }
  return result;
}

INLINE LANE fold_all(int op, side s) { return fold_onto(op, load(s, index_of(s, 0)), s, 1); }

#ifdef REAL
INLINE LANE term_of(side from, side to, u32 j) {
  return j < from.count ? load(from, index_of(from, j)) : load(to, index_of(to, j - from.count));
}

INLINE LANE sum_invariantly(side from, side to, u32 count) {
  if (count <= MAX_SORTED_TERMS) {
    LANE terms[MAX_SORTED_TERMS];
    for (u32 j = 0; j < count; j++) terms[j] = term_of(from, to, j);
    return OF_LANE(sorted_sum)(terms, (int)count);
  }
  invariant_sum sum = INVARIANT_SUM_START;
  for (u32 j = 0; j < count; j++) invariant_survey(&sum, term_of(from, to, j));
  for (u32 j = 0; j < count; j++) invariant_add(&sum, term_of(from, to, j));
  return (LANE)invariant_result(&sum);
}
#endif

INLINE LANE fold_group(int op, u32 mode, side from, side to) {
  if (mode == FOLD_ASSIGN && from.count == 0) return IDENTITY(op, to);
#ifdef REAL
  if (op == SEAM_SUM_INVARIANT)
    return sum_invariantly(from, to, from.count + (mode == FOLD_ASSIGN ? 0 : to.count));
#endif
  const LANE first = fold_all(op, mode == FOLD_ASSIGN ? from : to);
  if (mode == FOLD_ASSIGN || from.count == 0) return first;
  if (mode == FOLD_CHAIN) return fold_onto(op, first, from, 0);
  const LANE other = fold_all(op, from);
  return mode == FOLD_MERGE ? OF_LANE(combine)(op, first, other)
                            : OF_LANE(combine)(op, other, first);
}

INLINE void scan_group(int op, side terms, side root) {
  const u32 first = index_of(terms, 0), at = index_of(root, 0);
  LANE settled = load(root, at), current = settled, partial = settled;
  for (u32 t = 0; t + 1 < terms.count; t++) {
    const LANE term = load(terms, first + t);
    store(terms, first + t, current);
    if (index_of(terms, t + 1)) {
      settled = current;
      partial = term;
    } else {
      partial = OF_LANE(combine)(op, partial, term);
    }
    current = OF_LANE(combine)(op, settled, partial);
  }
  store(root, at, current);
}

INLINE void run_group(int op, u32 mode, u32 divisor, side from, side to) {
#ifndef FIXED_OP
  if (mode == FOLD_SCAN) {
    scan_group(op, from, to);
    return;
  }
#endif
  LANE result = fold_group(op, mode, from, to);
#ifdef REAL
  if (op == SEAM_MEAN && divisor > 1) result /= (LANE)divisor;
#endif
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
