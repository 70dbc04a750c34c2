/* Collectives on works in device memory, beside works on the host. */
#include "arrays.h"

static seam_work work_between(const seam_field *in, const seam_field *out, int64_t count) {
  return (seam_work){.in = in->data,
                     .out = out->data,
                     .count = count,
                     .type = SEAM_I64,
                     .space = SEAM_DEVICE,
                     .in_offset = in->offset,
                     .out_offset = out->offset};
}

static seam_field part_of(seam_field f, int64_t first, int64_t length) {
  f.offset = 8 * first;
  f.length = length;
  return f;
}

TEST(an_all_reduce_fuses_device_and_host_works) {
  const int64_t ranks = world_size, sum_of_ranks = ranks * (ranks - 1) / 2;
  const seam_field u = device_i64(20000);
  int64_t on_host = world_rank;
  const seam_work works[] = {{.in = &on_host, .out = &on_host, .count = 1, .type = SEAM_I64},
                             work_between(&u, &u, u.length)};
  seam_request *request = NULL;
  produce(&u, NULL, world_rank, 2, NULL);
  assert_ok(seam_allreduce_begin(default_context(), SEAM_SUM, COUNT(works), works, NULL, &request));
  assert_ok(seam_wait(&request));
  assert_int_equal(on_host, sum_of_ranks);
  assert_line(&u, sum_of_ranks, 2 * ranks, NULL);
  free_i64(u);
}

TEST(a_reduce_scatter_and_an_all_gather_work_in_place_on_a_device) {
  enum { BLOCK = 300 };
  const int64_t ranks = world_size, first = (int64_t)world_rank * BLOCK;
  const seam_field all = device_i64(BLOCK * ranks), own = part_of(all, first, BLOCK);
  const seam_work scatter = work_between(&all, &own, BLOCK),
                  gather = work_between(&own, &all, BLOCK);
  produce(&all, NULL, 0, 1, NULL);
  assert_ok(seam_reduce_scatter(default_context(), SEAM_SUM, 1, &scatter, NULL));
  assert_line(&own, first * ranks, ranks, NULL);
  assert_ok(seam_allgather(default_context(), 1, &gather, NULL));
  assert_line(&all, 0, ranks, NULL);
  free_i64(all);
}
