/* The weighted inner product at its best: for this CPU, unrolled, and free to reorder and fuse. */
#include <stdint.h>

enum { LANES = 32 };

double vectorised_loop(int64_t n, const double *x, const double *y, const double *weight);

double vectorised_loop(int64_t n, const double *x, const double *y, const double *weight) {
  double lanes[LANES] = {0}, sum = 0;
  int64_t i = 0;
  for (; i + LANES <= n; i += LANES)
    for (int j = 0; j < LANES; j++) lanes[j] += x[i + j] * y[i + j] * weight[i + j];
  for (; i < n; i++) sum += x[i] * y[i] * weight[i];
  for (int j = 0; j < LANES; j++) sum += lanes[j];
  return sum;
}
