/* Narrow floats against their definitions: every pair of fp8 values, and every 16-bit value with
 * partners that make it tie, underflow and overflow. */
#include "subject.h"

#include <math.h>

enum { CODES = 1 << 16, PARTNERS = 10 };

/* The distance to the next magnitude, or from the one before for the largest. */
static double spacing(seam_type type, uint16_t code) {
  uint16_t below = (code & 0x7fff) - 1, at = below + 1, above = at + 1;
  double step = oracle_load_real(type, &above) - oracle_load_real(type, &at);
  return isfinite(step) ? step : oracle_load_real(type, &at) - oracle_load_real(type, &below);
}

static uint16_t partner(seam_type type, uint16_t code, int which) {
  double step = spacing(type, code);
  const double values[] = {-0.0, step / 2, -step / 2, step * 0.51, 0.5, 1.5, 3, INFINITY};
  uint16_t result = which % 2 ? code : (uint16_t)oracle_mix(code, type);
  if (which < COUNT(values)) oracle_store_real(type, values[which], &result);
  return result;
}

typedef struct {
  subject ids, forest;
} plans;

static void assert_all_equal(const seam_field *field, const char *got, const char *expected) {
  size_t size = oracle_size(field);
  for (size_t i = 0; i < CODES; i++)
    if (memcmp(got + i * size, expected + i * size, size) != 0 &&
        !oracle_equal(field, got + i * size, expected + i * size))
      assert_int_equal(i, CODES); /* shows the pair's number */
}

/* `pairs` holds CODES first terms and then CODES second ones. */
static void check_pairs(const plans *p, seam_type type, seam_op op, const void *pairs) {
  seam_field field = {.type = type};
  size_t size = oracle_size(&field), bytes = CODES * size;
  char *expected = NEW(char, bytes), *values = NEW(char, 2 * bytes);
  for (size_t i = 0; i < CODES; i++) {
    uint16_t terms[2], high;
    memcpy(terms, (const char *)pairs + i * size, size);
    memcpy((char *)terms + size, (const char *)pairs + bytes + i * size, size);
    oracle_fold(&field, op, 2, (int[]){0, 1}, terms, expected + i * size, &high);
  }
  const seam_field first = {.data = values, .type = type};
  const seam_field second = {.data = values + bytes, .type = type};
  const seam_field *mine = world_rank == 0 ? &first : &second;
  for (int n = 0; n < p->ids.nplans; n++) {
    memcpy(values, pairs, 2 * bytes);
    assert_ok(seam_gs_apply(nth_plan(&p->ids, n), op, 1, mine, NULL));
    assert_all_equal(&field, mine->data, expected);
    memcpy(values, pairs, 2 * bytes);
    assert_ok(seam_sf_reduce(nth_plan(&p->forest, n), op, 1, &second, &first, NULL));
    assert_all_equal(&field, values, expected);
  }
  free(expected);
  free(values);
}

static void check_type(seam_type type) {
  static const seam_op ops[] = {SEAM_SUM, SEAM_PROD, SEAM_MEAN, SEAM_MIN, SEAM_MAX, SEAM_REPLACE};
  pattern ids = blank_ids(2 * CODES / world_size);
  for (int64_t i = 0; i < ids.n; i++) ids.ids[i] = i % CODES;
  plans p = {open_subject(ids, EVERY_ISA),
             open_subject(line_forest(CODES, world_size - 1 - world_rank), EVERY_ISA)};
  bool fp8 = type == SEAM_F8_E4M3 || type == SEAM_F8_E5M2;
  static uint16_t words[2 * CODES];
  static uint8_t bytes[2 * CODES];
  for (int which = 0; which < (fp8 ? 1 : PARTNERS); which++) {
    for (int i = 0; i < CODES; i++) {
      if (fp8)
        bytes[i] = i >> 8, bytes[CODES + i] = i & 0xff;
      else
        words[i] = i, words[CODES + i] = partner(type, i, which);
    }
    /* Operations that do not round need fewer partners. */
    for (int k = 0; k < (which == 0 || which == PARTNERS - 2 ? COUNT(ops) : 3); k++) {
      trying("%s of %s with partner %d", seam_op_name(ops[k]), seam_type_name(type), which);
      check_pairs(&p, type, ops[k], fp8 ? (void *)bytes : words);
    }
  }
  close_subject(&p.ids);
  close_subject(&p.forest);
}

TEST_ON(1, 2, every_pair_of_e4m3_values) { check_type(SEAM_F8_E4M3); }
TEST_ON(1, 2, every_pair_of_e5m2_values) { check_type(SEAM_F8_E5M2); }
TEST_ON(1, 2, every_f16_value) { check_type(SEAM_F16); }
TEST_ON(1, 2, every_bf16_value) { check_type(SEAM_BF16); }
