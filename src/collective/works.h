/* Checks a call's works, which are its seam_work arguments, and lays them end to end in one packed
 * sequence of bytes.
 *
 * Each work is aligned to its values, so that the sequence may be cut at any multiple of
 * CUT_ALIGNMENT, wherever the works end. Narrow floats that are to be folded are f32 there. */
#ifndef SEAM_COLLECTIVE_WORKS_H
#define SEAM_COLLECTIVE_WORKS_H

#include "collective/leaders.h"
#include "device/collective.h"
#include "kernel/arrays.h"

enum { CUT_ALIGNMENT = 16 };

/* Kinds of signature that follow those of collective_kind. Both run as all-reduces. */
enum { INNER_PRODUCT = REDUCE_SCATTER + 1, CONTEXT_CALL };

typedef struct {
  const char *in;
  char *out;
  size_t start, bytes; /* in the packed bytes */
  size_t block;        /* bytes in one rank's block of the user's arrays */
  int shrink;          /* the user's values are 2^shrink times smaller than the packed ones */
  int index;           /* among the user's works */
  array_kernel kernel;
  size_t in_bytes, out_bytes; /* of the user's arrays */
  seam_work given;
} bound_work;

/* Works with no values are left out. */
typedef struct {
  collective_kind kind;
  buffer memory;
  bound_work *at, *end;
  size_t bytes;
  bool widened;
  bool crossed;    /* some work is in place, but not in this rank's block */
  bool invariant;  /* some work's fold needs all its terms at once */
  bool repeatable; /* it has passed all checks, and leaves out no work */
  call_signature signature;
} work_list;

typedef struct {
  collective_kind kind;
  seam_op op;
  int nworks;
  const seam_work *works;
  const seam_call *call;
} collective_arguments;

typedef struct collectives collectives;

/* The first checks all but the arrays, and the second how those overlap. */
seam_status works_bind(work_list *list, const collectives *c, const collective_arguments *a);
seam_status works_check_arrays(work_list *list, int rank);

static inline size_t count_works(const work_list *list) { return (size_t)(list->end - list->at); }

/* Solvers repeat a call, which then needs no new checks. */
static inline bool works_repeat(const work_list *list, const collective_arguments *a) {
  const call_signature *s = &list->signature;
  bool same = list->repeatable && s->kind == a->kind && s->op == a->op &&
              s->nworks == (uint32_t)a->nworks && a->works && (!a->call || !a->call->flags);
  for (int i = 0; same && i < a->nworks; i++) {
    const seam_work *w = &a->works[i], *v = &list->at[i].given;
    same = w->in == v->in && w->out == v->out && w->count == v->count && w->type == v->type &&
           w->space == v->space && w->size == v->size && w->in_offset == v->in_offset &&
           w->out_offset == v->out_offset;
  }
  return same;
}

/* What one work has in a range of the packed bytes. */
typedef struct {
  const bound_work *work;
  size_t offset, bytes; /* within the work; no bytes after the last piece */
  size_t at;            /* within the packed bytes */
} piece;

static inline piece piece_of(const work_list *list, const bound_work *w, interval s) {
  if (w == list->end || w->start >= s.to || s.from == s.to) return (piece){0};
  const size_t at = GREATER(s.from, w->start);
  return (piece){w, at - w->start, LESSER(s.to, w->start + w->bytes) - at, at};
}

/* The first work that ends after this offset. */
const bound_work *works_find(const work_list *list, size_t offset);

#define FOR_EACH_PIECE(p, list, s)                                                                 \
  for (piece p = piece_of(list, (s).from ? works_find(list, (s).from) : (list)->at, s); (p).bytes; \
       (p) = piece_of(list, (p).work + 1, s))

/* The piece in one block of the user's arrays. */
static inline const char *piece_in(const piece *p, int block) {
  return p->work->in + (size_t)block * p->work->block + (p->offset >> p->work->shrink);
}

static inline char *piece_out(const piece *p, int block) {
  return p->work->out + (size_t)block * p->work->block + (p->offset >> p->work->shrink);
}

/* Between the user's arrays and memory that holds the packed form. */
INLINE void piece_pack(const piece *p, int block, char *to) {
  if (p->work->shrink)
    fold_convert(p->bytes / sizeof(float), p->work->given.type, piece_in(p, block), SEAM_F32, to);
  else
    memcpy(to, piece_in(p, block), p->bytes);
}

INLINE void piece_unpack(const piece *p, int block, const char *from) {
  if (p->work->shrink)
    fold_convert(p->bytes / sizeof(float), SEAM_F32, from, p->work->given.type,
                 piece_out(p, block));
  else if (from != piece_out(p, block))
    memcpy(piece_out(p, block), from, p->bytes);
}

/* The same for a range, whose first byte is at `to` or `from`. */
INLINE void works_pack(const work_list *list, interval s, int block, char *to) {
  FOR_EACH_PIECE(p, list, s) piece_pack(&p, block, to + (p.at - s.from));
}

INLINE void works_unpack(const work_list *list, interval s, int block, const char *from) {
  FOR_EACH_PIECE(p, list, s) piece_unpack(&p, block, from + (p.at - s.from));
}

#endif
