/* check=on. Beside each transfer runs a non-blocking reduction of the signatures. A rank that
 * closes gives its close message instead, so all ranks learn of one fault in one call. */
#include "transport/check.h"

#include "base/pool.h"
#include "comm/progress.h"

enum { NOBODY = INT32_MAX };

typedef struct {
  signature signature;
  int32_t rank;
} call_of_rank;

typedef struct {
  call_of_rank least, most; /* among the ranks that made a call; of NOBODY if none did */
  int32_t closer;           /* the lowest rank that closed */
  close_message last;
} summary;

typedef struct reduction {
  summary mine, all;
  MPI_Request request;
  list queued;
} reduction;

typedef struct {
  channel base;
  const team *team;
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Op op;
  pool reductions;
  list pending;
  reduction closing;
  uint64_t calls, passed; /* transfers so far, and how many of the first the ranks agreed on */
  bool failed, closed;
  summary failure; /* of the first transfer that did not pass */
} checker;

static void keep_extreme(call_of_rank *kept, const call_of_rank *other, bool most) {
  if (other->rank == NOBODY) return;
  const int order = memcmp(&other->signature, &kept->signature, sizeof(signature));
  if (kept->rank == NOBODY || (order == 0 ? other->rank < kept->rank : (order > 0) == most))
    *kept = *other;
}

static void combine(void *in, void *inout, int *count, MPI_Datatype *type) {
  (void)type;
  const summary *other = in;
  for (summary *sum = inout, *end = sum + *count; sum < end; sum++, other++) {
    keep_extreme(&sum->least, &other->least, false);
    keep_extreme(&sum->most, &other->most, true);
    if (other->closer >= sum->closer) continue;
    sum->closer = other->closer;
    sum->last = other->last;
  }
}

static seam_status post(checker *k, reduction *v) {
  return MPI_STATUS_OF(MPI_Iallreduce(&v->mine, &v->all, 1, k->type, k->op, k->comm, &v->request));
}

static seam_status acquire(channel *c, transfer *x) {
  x->ordinal = ++((checker *)c)->calls;
  x->fault.found = x->owes_peers = false;
  return channel_acquire(c->inner, x);
}

static seam_status send_part(channel *c, message_pair *p, size_t ready) {
  return c->inner->ops->send_part(c->inner, p, ready);
}

static seam_status start(channel *c, transfer *x) {
  checker *k = (checker *)c;
  reduction *v = pool_take(&k->reductions, sizeof *v);
  if (!v) return SEAM_ERR_MEMORY;
  const call_of_rank mine = {x->signature, k->team->rank};
  v->mine = (summary){.least = mine, .most = mine, .closer = NOBODY};
  const seam_status status = post(k, v);
  if (status == SEAM_OK)
    list_append(&k->pending, &v->queued);
  else
    pool_give(&k->reductions, v);
  return status == SEAM_OK ? channel_start(c->inner, x) : status;
}

static reduction *oldest(const checker *k) { return ITEM_OF(k->pending.next, reduction, queued); }

static void read_oldest(checker *k) {
  reduction *v = oldest(k);
  if (!k->failed) {
    k->failed = v->all.closer != NOBODY ||
                !signatures_match(&v->all.least.signature, &v->all.most.signature);
    k->passed += !k->failed;
    k->failure = v->all;
  }
  list_remove(&v->queued);
  pool_give(&k->reductions, v);
}

static void blame(const summary *b, transfer *x) {
  const call_of_rank *other =
      signatures_match(&b->least.signature, &x->signature) ? &b->most : &b->least;
  x->fault.found = false;
  if (b->closer != NOBODY)
    transfer_blame(x, b->closer, &b->last.header);
  else
    transfer_blame(x, other->rank, &(message_header){.signature = other->signature});
}

static seam_status test(channel *c, transfer *x, bool *done) {
  checker *k = (checker *)c;
  for (int complete = 1; complete && !k->failed && k->passed < x->ordinal;) {
    TRY_MPI(MPI_Test(&oldest(k)->request, &complete, MPI_STATUS_IGNORE));
    if (complete) read_oldest(k);
  }
  if (k->failed && k->passed < x->ordinal) {
    blame(&k->failure, x);
    *done = true;
    return SEAM_OK;
  }
  *done = false;
  if (!c->test_blocks || k->passed >= x->ordinal) TRY(channel_test(c->inner, x, done));
  *done = *done && k->passed >= x->ordinal;
  return SEAM_OK;
}

static void release(channel *c, transfer *x) { channel_release(c->inner, x); }

static void trim(channel *c) {
  pool_trim(&((checker *)c)->reductions);
  c->inner->ops->trim(c->inner);
}

static void close_checker(channel *c, const char *cause) {
  checker *k = (checker *)c;
  if (k->closed) return;
  k->closed = true;
  k->closing.mine =
      (summary){{.rank = NOBODY}, {.rank = NOBODY}, k->team->rank, close_message_of(0, cause)};
  post(k, &k->closing);
  c->inner->ops->close(c->inner, cause);
}

/* A collective cannot be cancelled, so a rank goes on reducing until nobody has a call left. */
static seam_status drain(channel *c) {
  checker *k = (checker *)c;
  TRY(c->inner->ops->drain(c->inner));
  for (; list_first(&k->pending); read_oldest(k)) TRY(progress_wait(k->team, &oldest(k)->request));
  for (;;) {
    TRY(progress_wait(k->team, &k->closing.request));
    if (k->closing.all.least.rank == NOBODY) return SEAM_OK;
    TRY(post(k, &k->closing));
  }
}

static void free_checker(checker *k) {
  if (!k) return;
  if (!mpi_has_ended) {
    if (k->comm != MPI_COMM_NULL) MPI_Comm_free(&k->comm);
    if (k->type != MPI_DATATYPE_NULL) MPI_Type_free(&k->type);
    if (k->op != MPI_OP_NULL) MPI_Op_free(&k->op);
  }
  while (list_first(&k->pending)) read_oldest(k);
  pool_free(&k->reductions);
  free(k);
}

static void destroy(channel *c) {
  c->inner->ops->destroy(c->inner);
  free_checker((checker *)c);
}

static seam_status prepare(const team *t, channel *inner, checker **made) {
  static const channel_ops ops = {acquire,       send_part, start, test,   release,
                                  close_checker, trim,      drain, destroy};
  TRY(ALLOCATE(*made, 1));
  checker *k = *made;
  *k = (checker){.base = {&ops, inner, .test_blocks = inner->test_blocks, .uses_mpi = true},
                 .team = t,
                 .comm = MPI_COMM_NULL,
                 .type = MPI_DATATYPE_NULL,
                 .op = MPI_OP_NULL,
                 .closing.request = MPI_REQUEST_NULL};
  TRY_MPI(MPI_Type_contiguous(sizeof(summary), MPI_BYTE, &k->type));
  TRY_MPI(MPI_Type_commit(&k->type));
  return MPI_STATUS_OF(MPI_Op_create(combine, true, &k->op));
}

/* Plans are called in any order and from any thread, so their reductions cannot share one. */
static seam_status make_communicator(checker *k) {
  if (MPI_STATUS_OF(MPI_Comm_dup(k->team->comm, &k->comm)) == SEAM_OK) return SEAM_OK;
  k->comm = MPI_COMM_NULL;
  return FAIL(SEAM_ERR_UNAVAILABLE, "check=on needs a communicator for each plan: %s",
              error_text());
}

seam_status channel_check(team *t, channel *inner, channel **c) {
  checker *k = NULL;
  seam_status status = team_agree(t, prepare(t, inner, &k));
  if (status == SEAM_OK) status = team_agree(t, make_communicator(k));
  if (status == SEAM_OK) {
    *c = &k->base;
  } else {
    free_checker(k);
    channel_discard(inner);
  }
  return status;
}
