/* Folds whole arrays, value by value, with the kernels' arithmetic. */
#ifndef SEAM_COLLECTIVE_FOLD_H
#define SEAM_COLLECTIVE_FOLD_H

#include "kernel/kernel.h"

/* A short call takes a hundred nanoseconds, so its phases are inlined whole, but for these. */
#define APART __attribute__((noinline))
#define RARE __attribute__((cold, noinline))

/* Arrays in the order of the fold: listed, or else evenly spaced. */
typedef struct {
  int count;
  const char *const *listed;
  const char *first;
  size_t stride;
} terms;

static inline const char *term_at(const terms *t, int i) {
  return t->listed ? t->listed[i] : t->first + (size_t)i * t->stride;
}

typedef struct {
  pair_loop *pair; /* or NULL */
  uint8_t lane, op;
} folder;

/* For a legal pair, but not for a narrow float that is to be folded. */
folder folder_select(isa_id isa, seam_op op, seam_type type);

static inline bool is_one_loop(const folder *f, const terms *t) {
  return t->count == 2 && f->pair && f->op != SEAM_MEAN;
}

void fold_tiles(const folder *f, const terms *t, size_t bytes, int divisor, char *to);

/* `to` may be one of the terms. A mean is the sum over `divisor`. */
static inline void fold_terms(const folder *f, const terms *t, size_t bytes, int divisor,
                              char *to) {
  if (is_one_loop(f, t))
    f->pair(term_at(t, 0), term_at(t, 1), to, NULL, bytes);
  else
    fold_tiles(f, t, bytes, divisor, to);
}

/* Folds all ranks' terms, and also writes the result over every term but `own`. */
void fold_back(const folder *f, const terms *t, int own, size_t bytes, char *to);

/* Between a narrow float and f32. */
void fold_convert(size_t count, seam_type from_type, const char *from, seam_type to_type, char *to);

#endif
