// Every rank holds id 7, so its sum counts the ranks.
#include <seam.h>

#include <cstdio>

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  const int64_t id = 7;
  int32_t count = 1;
  seam_field field{};
  field.data = &count;
  field.type = SEAM_I32;

  seam_ctx *ctx = nullptr;
  seam_gs *gs = nullptr;
  const bool failed = seam_ctx_create(MPI_COMM_WORLD, nullptr, &ctx) ||
                      seam_gs_create(ctx, 1, &id, nullptr, &gs) ||
                      seam_gs_apply(gs, SEAM_SUM, 1, &field, nullptr) || seam_gs_destroy(&gs) ||
                      seam_ctx_destroy(&ctx);
  std::puts(failed ? seam_last_error() : count == size ? "correct" : "wrong");
  return MPI_Finalize();
}
