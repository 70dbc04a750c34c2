/* A ghost update on a ring of GPUs, split so that other work on the stream hides it. The program
 * owns the device and the stream, and waits only at the end. */
#include "example.h"

#include <cuda_runtime_api.h>

enum { OWNED = 4096, GHOSTS = 64 };

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) stop(cudaGetErrorString(error));
}

int main(int argc, char **argv) {
  int rank, size, position, devices;
  MPI_Comm node;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &position);
  MPI_Comm_free(&node);
  check_cuda(cudaGetDeviceCount(&devices));
  check_cuda(cudaSetDevice(position % devices));

  /* The ghosts follow the owned values, and mirror the next rank's first ones. */
  const int next = (rank + 1) % size;
  int64_t positions[GHOSTS];
  seam_remote owners[GHOSTS];
  for (int i = 0; i < GHOSTS; i++) {
    positions[i] = OWNED + i;
    owners[i] = (seam_remote){next, i};
  }
  seam_ctx *ctx;
  seam_sf *sf;
  check(seam_ctx_create(MPI_COMM_WORLD, "device=cuda", &ctx));
  check(seam_sf_create(ctx, OWNED, GHOSTS, positions, owners, NULL, &sf));

  static double host[OWNED + GHOSTS];
  for (int i = 0; i < OWNED; i++) host[i] = rank * OWNED + i;
  void *u, *work;
  cudaStream_t stream;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check_cuda(cudaMalloc(&u, sizeof host));
  check_cuda(cudaMalloc(&work, sizeof host));
  check_cuda(cudaMemcpyAsync(u, host, sizeof host, cudaMemcpyHostToDevice, stream));

  const seam_field field = {.data = u, .type = SEAM_F64, .space = SEAM_DEVICE};
  seam_request *request;
  check(seam_sf_bcast_begin(sf, SEAM_REPLACE, 1, &field, &field, &(seam_call){.stream = stream},
                            &request));
  check_cuda(cudaMemsetAsync(work, 0, sizeof host, stream)); /* or any kernel that needs no ghost */
  check(seam_wait(&request));

  check_cuda(cudaMemcpyAsync(host, u, sizeof host, cudaMemcpyDeviceToHost, stream));
  check_cuda(cudaStreamSynchronize(stream));
  int64_t wrong = 0;
  for (int i = 0; i < GHOSTS; i++) wrong += host[OWNED + i] != next * OWNED + i;
  const int status = report("cuda", wrong);

  check(seam_sf_destroy(&sf));
  check(seam_ctx_destroy(&ctx));
  check_cuda(cudaFree(u));
  check_cuda(cudaFree(work));
  check_cuda(cudaStreamDestroy(stream));
  MPI_Finalize();
  return status;
}
