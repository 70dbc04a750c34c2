/* Arrays of i64 on the tested device, and slow kernels that fill and copy them. */
#ifndef SEAM_TEST_ARRAYS_H
#define SEAM_TEST_ARRAYS_H

#include "native.h"

static inline seam_field device_i64(int64_t count) {
  seam_field f = {.type = SEAM_I64, .space = SEAM_DEVICE, .length = count};
  assert_ok(seam_device_allocate(default_context(), count * 8, &f.data));
  return f;
}

static inline void free_i64(seam_field f) {
  assert_ok(seam_device_free(default_context(), &f.data));
}

/* Queues to[i] = first + step * i, plus from[i] if there is a `from`, after about a millisecond of
 * work that the compiler cannot drop. */
static inline void produce(const seam_field *to, const seam_field *from, int64_t first,
                           int64_t step, const seam_call *call) {
  static const char source[] =
      "KERNEL {\n"
      "  uint64_t idle = 1;\n"
      "  for (uint64_t k = THREAD ? 0 : NUMBER(4); k > 0; k--) idle = idle * idle + 3;\n"
      "  BARRIER();\n"
      "  for (uint64_t i = THREAD; i < NUMBER(0) && idle != 2; i += BLOCK_THREADS)\n"
      "    ((GLOBAL uint64_t *)m0)[i] =\n"
      "        NUMBER(1) + NUMBER(2) * i + (NUMBER(3) ? ((GLOBAL uint64_t *)m1)[i] : 0);\n"
      "}\n";
  const seam_kernel k = {source,
                         1,
                         {to->data, from ? from->data : NULL},
                         .numbers = {to->length, first, step, from != NULL, 1000000}};
  assert_ok(seam_device_launch(default_context(), &k, call));
}

static inline void assert_line(const seam_field *f, int64_t first, int64_t step,
                               const seam_call *call) {
  int64_t *got = NEW(int64_t, f->length);
  assert_ok(seam_device_read(default_context(), f->data, f->offset, got, f->length * 8, call));
  for (int64_t i = 0; i < f->length; i++) assert_int_equal(got[i], first + step * i);
  free(got);
}

/* Takes the pattern over. */
static inline void assert_capture_is_refused(pattern p, const char *options) {
  seam_gs *gs = make_plan(default_context(), &p, options);
  const seam_call call = new_stream(false);
  const seam_field u = device_i64(p.n);
  begin_capture(call);
  assert_status(seam_gs_apply(gs, SEAM_SUM, 1, &u, &call), SEAM_ERR_ARGUMENT);
  assert_error_mentions("recording a graph");
  free_graph(end_capture(call));
  free_stream(call);
  free_i64(u);
  destroy_plan(&p, gs);
  free_pattern(&p);
}

#endif
