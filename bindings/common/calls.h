/* The calls of seam.h in the shape that the Fortran and the Python binding both need. */
#ifndef SEAM_BINDINGS_CALLS_H
#define SEAM_BINDINGS_CALLS_H

#include <seam.h>

/* Tuning and the collectives count as exchanges, since they too take lists of arrays. */
typedef enum {
  GS,
  GS_DOT,
  GS_TUNE,
  SF_TUNE,
  BCAST,
  REDUCE,
  FETCH_AND_OP,
  GATHER,
  SCATTER,
  ALLREDUCE,
  ALLGATHER,
  REDUCE_SCATTER,
  EXCHANGE_KINDS
} exchange_kind;

static inline bool is_collective(exchange_kind kind) { return kind >= ALLREDUCE; }
static inline bool is_gather_scatter(exchange_kind kind) { return kind <= GS_TUNE; }

enum { MOST_LISTS = 3, CAUSE_SIZE = 512 };

/* The lists of fields that an exchange takes, in the order of seam.h. */
typedef struct {
  int nlists;
  const char *names[MOST_LISTS];
  bool written[MOST_LISTS];
} exchange_form;

extern const exchange_form exchange_forms[EXCHANGE_KINDS];

typedef struct {
  exchange_kind kind;
  int ranks;  /* of a collective */
  void *plan; /* or the context of a collective */
  seam_op op;
  int nfields;
  seam_field *lists[MOST_LISTS];
  double *results; /* of inner products */
  const seam_call *call;
  seam_request **request; /* NULL for a blocking call */
} exchange;

seam_status exchange_run(const exchange *x);

/* Fails the exchange for this cause, which its peers learn too. */
seam_status exchange_refuse(exchange *x, const char *cause);

#endif
