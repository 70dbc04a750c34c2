/* A scatter chart of speed ratios against size, one colour for each kind of case. */
#ifndef SEAM_BENCH_CHART_H
#define SEAM_BENCH_CHART_H

#include <stdint.h>

/* Opening and closing are collective. Without a chart, the last two do nothing. */
void chart_open(const char *path);
void chart_add(const char *label, int64_t size, double ratio);
void chart_close(const char *benchmark);

#endif
