/* A serial oracle for Seam's exchanges. It shares no code with the library and is written to be
 * plainly right, not fast. Every rank holds the whole graph, and every value is a function of a
 * seed, so checking a result needs no communication.
 *
 *   oracle_graph *graph = oracle_ids(comm, n, ids, false);
 *   oracle_case c = {.op = SEAM_SUM, .seed = 1, .nfields = 1, .fields = {{.type = SEAM_F64}}};
 *   if (!oracle_check(graph, &c, gs)) puts(oracle_failure());
 *   oracle_graph_free(graph);
 *
 * The oracle ends the program if it runs out of memory. */
#ifndef SEAM_ORACLE_H
#define SEAM_ORACLE_H

#include <seam.h>
#include <stddef.h>

/* ---- Values. A `field` argument gives the type and, for opaque records, the size. ----------- */

#define ORACLE_LAST_TYPE SEAM_OPAQUE
#define ORACLE_LAST_OP SEAM_COMMON_PREFIX

bool oracle_legal(seam_type type, seam_op op);
size_t oracle_size(const seam_field *field);

/* The address of one component of one entry. */
void *oracle_at(const seam_field *field, int64_t entry, int component);

/* Equal bits, but for NaN payloads and struct padding. */
bool oracle_equal(const seam_field *field, const void *a, const void *b);

/* Real floats of any width, from their definitions. Storing rounds to nearest even. */
double oracle_load_real(seam_type type, const void *from);
void oracle_store_real(seam_type type, double value, void *to);

/* Seeded randomness: the next number of a sequence, a number in [0, bound), and a new seed from
 * two. */
uint64_t oracle_random(uint64_t *state);
int64_t oracle_below(uint64_t *state, int64_t bound);
uint64_t oracle_mix(uint64_t seed, uint64_t salt);

/* A value that shows mistakes in `op`. `extremes` adds infinities, NaNs, zeros and subnormals. */
void oracle_generate(const seam_field *field, seam_op op, bool extremes, uint64_t seed, void *to);

/* Zeroed memory, never NULL. */
void *oracle_alloc(int64_t count, size_t size);

/* ---- One fold, in the documented order ------------------------------------------------------ */

#define ORACLE_OLD_VALUE (-1) /* the "rank" of a star forest's old destination value */

/* Folds `count` adjacent values, where ranks[i] holds the i-th and the ranks ascend. No terms give
 * the identity, which for SEAM_REPLACE is zero. A right result lies from `low` to `high`, which
 * differ only for SEAM_SUM_INVARIANT on floats, as that has no prescribed order. */
void oracle_fold(const seam_field *field, seam_op op, int64_t count, const int *ranks,
                 const void *terms, void *low, void *high);
/* The same for a collective: each node's terms in order, and then the nodes in a tree. */
void oracle_fold_nodes(const seam_field *field, seam_op op, int64_t count, const int *nodes,
                       const void *terms, void *low, void *high);
bool oracle_between(const seam_field *field, const void *low, const void *value, const void *high);

/* ---- Graphs. Both constructors are collective, and take what Seam's take. -------------------- */

typedef struct oracle_graph oracle_graph;

oracle_graph *oracle_ids(MPI_Comm comm, int64_t n, const int64_t *ids, bool gslib);
oracle_graph *oracle_forest(MPI_Comm comm, int64_t nroots, int64_t nleaves, const int64_t *leaves,
                            const seam_remote *roots);
void oracle_graph_free(oracle_graph *graph);

/* ---- Seeded exchanges ----------------------------------------------------------------------- */

typedef enum {
  ORACLE_GS,
  ORACLE_GS_TRANSPOSED,
  ORACLE_BCAST,
  ORACLE_REDUCE,
  ORACLE_FETCH_AND_OP,
  ORACLE_GATHER, /* these two need SEAM_REPLACE as the operation */
  ORACLE_SCATTER
} oracle_exchange;

typedef enum {
  ORACLE_INTERLEAVED,
  ORACLE_STRIDED,
  ORACLE_ANY_LAYOUT /* drawn for each rank, field and side */
} oracle_layout;

#define ORACLE_MAX_FIELDS 24

/* Equal on all ranks. */
typedef struct {
  oracle_exchange exchange;
  seam_op op;
  uint64_t seed;
  int nfields;
  seam_field fields[ORACLE_MAX_FIELDS]; /* only type, components and size are read */
  oracle_layout layout;
  bool split;    /* begin and wait; a gather-scatter's unshared entries are written in between */
  bool in_place; /* a forest's sources and destinations are one array */
  bool extremes; /* see oracle_generate */
  bool mixed_spaces; /* with a device, arrays drawn for each rank stay on the host */
} oracle_case;

/* A case's arrays on this rank, and what they must hold afterwards. It can be run many times, on
 * any plan of its graph. `plan` is a seam_gs or a seam_sf, to suit the exchange. */
typedef struct oracle_trial oracle_trial;

oracle_trial *oracle_prepare(const oracle_graph *graph, const oracle_case *c);
void oracle_trial_free(oracle_trial *trial);

/* Resets the arrays, then makes the blocking call or begins the split one. */
void oracle_start(oracle_trial *trial, void *plan);

/* Waits, and says whether the call succeeded and all of this rank's arrays are right, including
 * what had to stay untouched. */
bool oracle_finish(oracle_trial *trial);

/* From now on this thread's oracle_start puts the arrays on the context's device; NULL ends that.
 */
void oracle_use_device(seam_ctx *ctx);

/* Runs the trial on host memory, and then accepts only the bits that this gave. That narrows what
 * SEAM_SUM_INVARIANT may give. Leaves no device in use. */
bool oracle_pin_to_host(oracle_trial *trial, void *plan);

/* Prepares, starts, finishes and frees. The verdict is this rank's alone. */
bool oracle_check(const oracle_graph *graph, const oracle_case *c, void *plan);

/* Why this thread's last oracle_finish or oracle_check said no. */
const char *oracle_failure(void);

/* For callers that make the call themselves, between oracle_reset and oracle_verify. A
 * gather-scatter uses the destinations. Each field's `length` is the size of its array. */
typedef enum { ORACLE_SOURCES, ORACLE_DESTINATIONS, ORACLE_FETCHED, ORACLE_SIDES } oracle_side;

const seam_field *oracle_fields(const oracle_trial *trial, oracle_side side);
void oracle_reset(oracle_trial *trial);
bool oracle_verify(const oracle_trial *trial);

#endif
