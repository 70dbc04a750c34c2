/* The only code that needs an OpenMP runtime, so that libseam does not. */
#include <stddef.h>

void seam_openmp_share(size_t count, void (*run)(const void *work, size_t i), const void *work) {
#pragma omp parallel for num_threads((int)count) schedule(static)
  for (size_t i = 0; i < count; i++) run(work, i);
}
