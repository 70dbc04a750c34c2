/* check=on. Beside each transfer runs a vote: a non-blocking reduction of the signatures. A rank
 * that closes votes with its farewell instead, so all ranks learn of one fault in one call. */
#include "transport/check.h"

#include "comm/progress.h"

enum { NOBODY = INT32_MAX };

typedef struct {
  signature signature;
  int32_t rank;
} claim;

typedef struct {
  claim least, most; /* among the ranks that made a call; of NOBODY if none did */
  int32_t closer;    /* the lowest rank that closed */
  farewell farewell;
} ballot;

typedef struct vote {
  ballot mine, all;
  MPI_Request request;
  struct vote *next;
} vote;

typedef struct {
  channel base, *inner;
  const team *team;
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Op op;
  vote *pending, **pending_end, *spare, closing;
  uint64_t calls, passed; /* transfers so far, and how many of the first the ranks agreed on */
  bool refuted, closed;
  ballot refutation; /* of the first transfer that did not pass */
} checker;

static void keep_extreme(claim *kept, const claim *other, bool most) {
  if (other->rank == NOBODY) return;
  const int order = memcmp(&other->signature, &kept->signature, sizeof(signature));
  if (kept->rank == NOBODY || (order == 0 ? other->rank < kept->rank : (order > 0) == most))
    *kept = *other;
}

static void count_ballots(void *in, void *inout, int *count, MPI_Datatype *type) {
  (void)type;
  const ballot *other = in;
  for (ballot *sum = inout, *end = sum + *count; sum < end; sum++, other++) {
    keep_extreme(&sum->least, &other->least, false);
    keep_extreme(&sum->most, &other->most, true);
    if (other->closer >= sum->closer) continue;
    sum->closer = other->closer;
    sum->farewell = other->farewell;
  }
}

static seam_status cast(checker *k, vote *v) {
  return MPI_STATUS_OF(MPI_Iallreduce(&v->mine, &v->all, 1, k->type, k->op, k->comm, &v->request));
}

static seam_status acquire(channel *c, transfer *x) {
  checker *k = (checker *)c;
  x->ordinal = ++k->calls;
  TRY(channel_acquire(k->inner, x));
  return k->spare ? SEAM_OK : ALLOCATE_ZEROED(k->spare, 1);
}

static seam_status start(channel *c, transfer *x) {
  checker *k = (checker *)c;
  vote *v = k->spare;
  const claim mine = {x->signature, k->team->rank};
  v->mine = (ballot){.least = mine, .most = mine, .closer = NOBODY};
  TRY(cast(k, v));
  k->spare = v->next;
  v->next = NULL;
  *k->pending_end = v;
  k->pending_end = &v->next;
  return channel_start(k->inner, x);
}

static void read_oldest_vote(checker *k) {
  vote *v = k->pending;
  if (!k->refuted) {
    k->refuted = v->all.closer != NOBODY ||
                 !signatures_match(&v->all.least.signature, &v->all.most.signature);
    k->passed += !k->refuted;
    k->refutation = v->all;
  }
  k->pending = v->next;
  if (!k->pending) k->pending_end = &k->pending;
  v->next = k->spare;
  k->spare = v;
}

static void blame(const ballot *b, transfer *x) {
  const claim *other = signatures_match(&b->least.signature, &x->signature) ? &b->most : &b->least;
  x->fault.found = false;
  if (b->closer != NOBODY)
    transfer_blame(x, b->closer, NULL, &b->farewell);
  else
    transfer_blame(x, other->rank, &other->signature, NULL);
}

static seam_status test(channel *c, transfer *x, bool *done) {
  checker *k = (checker *)c;
  for (int counted = 1; counted && !k->refuted && k->passed < x->ordinal;) {
    TRY_MPI(MPI_Test(&k->pending->request, &counted, MPI_STATUS_IGNORE));
    if (counted) read_oldest_vote(k);
  }
  if (k->refuted && k->passed < x->ordinal) {
    blame(&k->refutation, x);
    *done = true;
    return SEAM_OK;
  }
  *done = false;
  if (!c->test_blocks || k->passed >= x->ordinal) TRY(channel_test(k->inner, x, done));
  *done = *done && k->passed >= x->ordinal;
  return SEAM_OK;
}

static void release(channel *c, transfer *x) { channel_release(((checker *)c)->inner, x); }

static void close_checker(channel *c, const farewell *last) {
  checker *k = (checker *)c;
  if (k->closed) return;
  k->closed = true;
  k->closing.mine = (ballot){{.rank = NOBODY}, {.rank = NOBODY}, k->team->rank, *last};
  cast(k, &k->closing);
  k->inner->ops->close(k->inner, last);
}

/* A collective cannot be cancelled, so a rank votes on until nobody has a call left. */
static seam_status drain(channel *c) {
  checker *k = (checker *)c;
  TRY(k->inner->ops->drain(k->inner)); /* first, as it finds ranks that are at another plan */
  for (; k->pending; read_oldest_vote(k)) TRY(progress_wait(k->team, &k->pending->request));
  for (;;) {
    TRY(progress_wait(k->team, &k->closing.request));
    if (k->closing.all.least.rank == NOBODY) return SEAM_OK;
    TRY(cast(k, &k->closing));
  }
}

static void free_votes(vote *v) {
  for (vote *next = NULL; v; v = next) {
    next = v->next;
    free(v);
  }
}

static void free_checker(checker *k) {
  if (!k) return;
  if (!mpi_has_ended) {
    if (k->comm != MPI_COMM_NULL) MPI_Comm_free(&k->comm);
    if (k->type != MPI_DATATYPE_NULL) MPI_Type_free(&k->type);
    if (k->op != MPI_OP_NULL) MPI_Op_free(&k->op);
  }
  free_votes(k->pending);
  free_votes(k->spare);
  free(k);
}

static void destroy(channel *c) {
  checker *k = (checker *)c;
  k->inner->ops->destroy(k->inner);
  free_checker(k);
}

static seam_status prepare(const team *t, channel *inner, checker **made) {
  static const channel_ops ops = {.acquire = acquire,
                                  .start = start,
                                  .test = test,
                                  .release = release,
                                  .close = close_checker,
                                  .drain = drain,
                                  .destroy = destroy};
  TRY(ALLOCATE(*made, 1));
  checker *k = *made;
  *k = (checker){.base = *inner,
                 .inner = inner,
                 .team = t,
                 .comm = MPI_COMM_NULL,
                 .type = MPI_DATATYPE_NULL,
                 .op = MPI_OP_NULL,
                 .pending_end = &k->pending,
                 .closing.request = MPI_REQUEST_NULL};
  k->base.ops = &ops;
  k->base.idle = false;
  TRY_MPI(MPI_Type_contiguous(sizeof(ballot), MPI_BYTE, &k->type));
  TRY_MPI(MPI_Type_commit(&k->type));
  return MPI_STATUS_OF(MPI_Op_create(count_ballots, true, &k->op));
}

/* Plans are called in any order and from any thread, so their votes cannot share one. */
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
