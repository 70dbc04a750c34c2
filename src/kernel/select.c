/* Chooses the instruction set, and the kernel for a type and an operation. */
#include "kernel/dot.h"

extern tuned_kernels tuned_generic, tuned_avx2, tuned_avx512, tuned_neon;
extern const dot_loops dot_tuned_generic, dot_tuned_avx2, dot_tuned_avx512, dot_tuned_neon;

static const struct {
  tuned_kernels *folds;
  const dot_loops *dot;
} tuned[ISA_COUNT] = {
    [ISA_GENERIC] = {&tuned_generic, &dot_tuned_generic},
#if defined(__x86_64__)
    [ISA_AVX2] = {&tuned_avx2, &dot_tuned_avx2},
    [ISA_AVX512] = {&tuned_avx512, &dot_tuned_avx512},
#elif defined(__aarch64__)
    [ISA_NEON] = {&tuned_neon, &dot_tuned_neon},
#endif
};

const dot_loops *dot_loops_of(isa_id isa) { return tuned[isa].dot; }

const char *isa_unavailable_reason(isa_id isa) {
  if (!tuned[isa].folds) return "it belongs to another architecture";
#if defined(__x86_64__)
  if (isa == ISA_AVX2 && !__builtin_cpu_supports("avx2")) return "this CPU lacks AVX2";
  if (isa == ISA_AVX512 &&
      !(__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512dq")))
    return "this CPU lacks AVX-512 (F, VL and DQ)";
#endif
  return NULL;
}

isa_id isa_resolve(isa_id isa) {
  if (isa != ISA_AUTO) return isa;
  for (isa = ISA_COUNT - 1; isa_unavailable_reason(isa);) isa--;
  return isa;
}

static const tuned_kernel *find_tuned(isa_id isa, lane_type lane, unsigned op) {
  const tuned_kernel *own = (*tuned[isa].folds)[lane][op];
  return own || isa != ISA_AVX512 ? own : (*tuned[ISA_AVX2].folds)[lane][op];
}

kernel kernel_select(isa_id isa, seam_op op, seam_type type, uint32_t size) {
  const type_traits *t = &type_table[type];
  lane_type lane = t->lane;
  unsigned lane_op = op;
  uint32_t lanes = 1;
  if (op_rules[op][t->family] == TAKES_bits || op == SEAM_REPLACE) {
    lane = size % 8 == 0 ? LANE_U64 : size % 4 == 0 ? LANE_U32 : LANE_U8;
    lanes = lane == LANE_U64 ? size / 8 : lane == LANE_U32 ? size / 4 : size;
  } else if (op_rules[op][t->family] == TAKES_parts) {
    lane = lane == LANE_COMPLEX_F32 ? LANE_F32 : LANE_F64;
    lanes = 2;
  } else if (t->family == FAMILY_INTEGER) {
    const bool is_unsigned = type == SEAM_U8 || type == SEAM_U32 || type == SEAM_U64;
    if (op == SEAM_SUM_INVARIANT) lane_op = SEAM_SUM;
    if (op == SEAM_MIN && is_unsigned) lane_op = OP_UNSIGNED_MIN;
    if (op == SEAM_MAX && is_unsigned) lane_op = OP_UNSIGNED_MAX;
  }
  return (kernel){.tuned = find_tuned(isa, lane, lane_op),
                  .reference = &reference_kernels[lane][lane_op],
                  .lanes = lanes,
                  .lane = (uint8_t)lane,
                  .op = (uint8_t)lane_op,
                  .lane_size = lane_table[lane].size,
                  .commutes = op != SEAM_REPLACE,
                  .quiet = needs_quiet(lane, op)};
}
