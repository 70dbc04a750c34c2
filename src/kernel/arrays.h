/* Folds whole arrays, value by value, with the kernels' arithmetic. */
#ifndef SEAM_KERNEL_ARRAYS_H
#define SEAM_KERNEL_ARRAYS_H

#include "kernel/kernel.h"

/* Arrays in the order of the fold: listed, or else evenly spaced. */
typedef struct {
  int count;
  const char *const *listed;
  const char *first;
  size_t stride;
} array_terms;

static inline const char *term_at(const array_terms *t, int i) {
  return t->listed ? t->listed[i] : t->first + (size_t)i * t->stride;
}

typedef struct {
  array_loop *two; /* or NULL */
  uint8_t lane, op;
} array_kernel;

/* For a legal pair, but not for a narrow float that is to be folded. */
array_kernel array_kernel_select(isa_id isa, seam_op op, seam_type type);

static inline bool is_one_loop(const array_kernel *f, const array_terms *t) {
  return t->count == 2 && f->two && f->op != SEAM_MEAN;
}

void fold_tiles(const array_kernel *f, const array_terms *t, size_t bytes, int divisor, char *to);

/* `to` may be one of the terms. A mean is the sum over `divisor`. */
static inline void fold_terms(const array_kernel *f, const array_terms *t, size_t bytes,
                              int divisor, char *to) {
  if (is_one_loop(f, t))
    f->two(term_at(t, 0), term_at(t, 1), to, NULL, bytes);
  else
    fold_tiles(f, t, bytes, divisor, to);
}

/* Folds all ranks' terms, and also writes the result over every term but `own`. */
void fold_back(const array_kernel *f, const array_terms *t, int own, size_t bytes, char *to);

/* Between a narrow float and f32. */
void fold_convert(size_t count, seam_type from_type, const char *from, seam_type to_type, char *to);

#endif
