/* A chain of line elements in an OpenCL buffer. The program owns the context and the queue, and
 * waits only when it reads the result. */
#define CL_TARGET_OPENCL_VERSION 120
#include "example.h"

#include <CL/cl.h>

enum { ELEMENTS = 1000, N = 2 * ELEMENTS };

static void check_opencl(cl_int error) {
  if (error != CL_SUCCESS) stop("an OpenCL call failed");
}

int main(int argc, char **argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  cl_platform_id platform;
  cl_device_id device;
  cl_int error;
  check_opencl(clGetPlatformIDs(1, &platform, NULL));
  check_opencl(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
  check_opencl(error);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
  check_opencl(error);
  cl_mem u = clCreateBuffer(context, CL_MEM_READ_WRITE, N * sizeof(float), NULL, &error);
  check_opencl(error);

  int64_t ids[N]; /* plans are made from host memory */
  for (int i = 0; i < N; i++) ids[i] = (int64_t)rank * ELEMENTS + (i + 1) / 2;
  seam_ctx *ctx;
  seam_gs *gs;
  check(seam_ctx_create(MPI_COMM_WORLD, "device=opencl", &ctx));
  check(seam_ctx_set_stream(ctx, queue));
  check(seam_gs_create(ctx, N, ids, NULL, &gs));

  float one = 1, result[N];
  check_opencl(clEnqueueFillBuffer(queue, u, &one, sizeof one, 0, sizeof result, 0, NULL, NULL));
  check(seam_gs_apply(gs, SEAM_SUM, 1,
                      &(seam_field){.data = u, .type = SEAM_F32, .space = SEAM_DEVICE}, NULL));
  check_opencl(clEnqueueReadBuffer(queue, u, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));

  int64_t wrong = 0;
  for (int i = 0; i < N; i++)
    wrong += result[i] != (ids[i] == 0 || ids[i] == (int64_t)size * ELEMENTS ? 1 : 2);
  const int status = report("opencl", wrong);

  check(seam_gs_destroy(&gs));
  check(seam_ctx_destroy(&ctx));
  clReleaseMemObject(u);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  MPI_Finalize();
  return status;
}
