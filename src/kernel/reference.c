/* The reference kernels: every operation on every lane type, for groups of any shape. */
#include "kernel/invariant.h"
#include "kernel/narrow.h"

/* One lane of a group's sources or entries. */
typedef struct {
  char *lane;
  size_t step;
  seam_type storage;
  const uint32_t *indices;
  uint32_t count;
} side;

INLINE char *address_of(side s, uint32_t j) { return s.lane + s.indices[j] * s.step; }

static inline narrow load_narrow(const char *at, seam_type storage) {
  uint16_t half = 0;
  f32 wide = 0;
  switch (storage) {
  case SEAM_F8_E4M3: return widen(format_of(SEAM_F8_E4M3), (u8)*at);
  case SEAM_F8_E5M2: return widen(format_of(SEAM_F8_E5M2), (u8)*at);
  case SEAM_F32: memcpy(&wide, at, sizeof wide); return wide;
  default: memcpy(&half, at, sizeof half);
  }
  return storage == SEAM_F16 ? widen(format_of(SEAM_F16), half) : widen(format_of(SEAM_BF16), half);
}

static inline void store_narrow(char *at, seam_type storage, narrow value) {
  uint16_t half = 0;
  switch (storage) {
  case SEAM_F8_E4M3: *at = (char)round_to_narrow(format_of(SEAM_F8_E4M3), value); return;
  case SEAM_F8_E5M2: *at = (char)round_to_narrow(format_of(SEAM_F8_E5M2), value); return;
  case SEAM_F32: memcpy(at, &value, sizeof value); return;
  case SEAM_F16: half = (uint16_t)round_to_narrow(format_of(SEAM_F16), value); break;
  default: half = (uint16_t)round_to_narrow(format_of(SEAM_BF16), value);
  }
  memcpy(at, &half, sizeof half);
}

INLINE bool is_unit(const fold_operands *o, size_t size) {
  return o->width == 1 && o->sources.step == size && o->entries.step == size;
}

/* A list with constants for its shape. */
INLINE fold_list reshaped(const fold_list *list, fold_mode mode, uint32_t nsources,
                          uint32_t nentries) {
  return (fold_list){mode, list->count, nsources, nentries, list->divisor, list->indices};
}

#define REAL
#define IF_FAMILY IF_REAL
#define LANE f64
#include "kernel/reference.inc"
#define LANE f32
#include "kernel/reference.inc"
#define OWN_STORAGE
#define LANE narrow
#include "kernel/reference.inc"
#undef OWN_STORAGE
#undef REAL

#undef IF_FAMILY
#define IF_FAMILY IF_INTEGER
#define LANE u64
#include "kernel/reference.inc"
#define LANE u32
#include "kernel/reference.inc"
#define LANE u8
#include "kernel/reference.inc"

#undef IF_FAMILY
#define IF_FAMILY IF_COMPLEX
#define LANE complex_f32
#include "kernel/reference.inc"
#define LANE complex_f64
#include "kernel/reference.inc"

#undef IF_FAMILY
#define IF_FAMILY IF_PAIR
#define LANE f64_i32
#include "kernel/reference.inc"
#define LANE f32_i32
#include "kernel/reference.inc"
#define LANE i16_i32
#include "kernel/reference.inc"
#define LANE i32_i32
#include "kernel/reference.inc"
#define LANE i64_i32
#include "kernel/reference.inc"
#define LANE i64_i64
#include "kernel/reference.inc"

#define LANE_ROW(lane, name, ...) [lane] = kernels_##name,
const reference_kernel *const reference_kernels[LANE_COUNT] = {FOR_EACH_LANE_TYPE(LANE_ROW)};
