#include "comm/team.h"

#include "comm/progress.h"

void describe_mpi_error(int code, const char *call) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(code, text, &length);
  error_describe("%.*s failed: %s", (int)strcspn(call, "("), call, text);
}

/* Running out of communicators must come back as an error, whatever the user's handler is. */
static seam_status duplicate(MPI_Comm comm, MPI_Comm *copy) {
  MPI_Errhandler users;
  TRY_MPI(MPI_Comm_get_errhandler(comm, &users));
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const seam_status status = MPI_STATUS_OF(MPI_Comm_dup(comm, copy));
  MPI_Comm_set_errhandler(comm, users);
  MPI_Errhandler_free(&users);
  return status;
}

seam_status team_join(MPI_Comm comm, team *t) {
  int started = 0, ended = 0, between_groups = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  if (!started) return FAIL(SEAM_ERR_STATE, "Seam was called before MPI_Init");
  *t = (team){.finalized = ended, .finalize_key = MPI_KEYVAL_INVALID, .crowded = true};
  TRY(team_running(t));
  REQUIRE(comm != MPI_COMM_NULL, "the communicator is MPI_COMM_NULL");
  TRY_MPI(MPI_Comm_test_inter(comm, &between_groups));
  REQUIRE(!between_groups, "the communicator is an intercommunicator; merge it first");
  TRY(duplicate(comm, &t->comm));
  MPI_Comm_rank(t->comm, &t->rank);
  MPI_Comm_size(t->comm, &t->size);
  return SEAM_OK;
}

static int note_finalize(MPI_Comm comm, int key, void *attribute, void *unused) {
  (void)comm, (void)key, (void)unused;
  ((team *)attribute)->finalized = true;
  return MPI_SUCCESS;
}

/* MPI_Finalize deletes MPI_COMM_SELF's attributes first, which spares each exchange a query. */
seam_status team_watch_finalize(team *t) {
  TRY_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_finalize, &t->finalize_key, NULL));
  return MPI_STATUS_OF(MPI_Comm_set_attr(MPI_COMM_SELF, t->finalize_key, t));
}

void team_leave(team *t) {
  if (t->finalized) return;
  MPI_Comm_free(&t->comm);
  if (t->finalize_key == MPI_KEYVAL_INVALID) return;
  MPI_Comm_delete_attr(MPI_COMM_SELF, t->finalize_key);
  MPI_Comm_free_keyval(&t->finalize_key);
}

/* Meanwhile polls any work, which a rank that has yet to come may be waiting for. A poll that fails
 * will fail again later. */
static seam_status reduce(const team *t, int64_t *values, int count, MPI_Op op, team_poll *poll,
                          void *work) {
  if (t->size == 1) return SEAM_OK;
  MPI_Request request;
  TRY_MPI(MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, op, t->comm, &request));
  for (waiter idle = {.team = t};; waiter_pause(&idle)) {
    int reduced = 0;
    TRY_MPI(MPI_Test(&request, &reduced, MPI_STATUS_IGNORE));
    if (reduced) return SEAM_OK;
    if (poll) poll(work, &(bool){false});
  }
}

seam_status team_reduce(const team *t, int64_t *values, int count, MPI_Op op) {
  return reduce(t, values, count, op, NULL, NULL);
}

seam_status team_sum_below(const team *t, int64_t value, int64_t *sum) {
  MPI_Request request;
  TRY_MPI(MPI_Iscan(&value, sum, 1, MPI_INT64_T, MPI_SUM, t->comm, &request));
  TRY(progress_wait(t, &request));
  *sum -= value;
  return SEAM_OK;
}

static seam_status share_failure(const team *t, int culprit, seam_status mine) {
  struct {
    seam_status status;
    char text[ERROR_TEXT_SIZE];
  } failure = {.status = mine};
  memcpy(failure.text, error_text(), sizeof failure.text);
  MPI_Request request;
  TRY_MPI(MPI_Ibcast(&failure, sizeof failure, MPI_BYTE, culprit, t->comm, &request));
  TRY(progress_wait(t, &request));
  return FAIL(failure.status, "rank %d: %s", culprit, failure.text);
}

/* Creation agrees many times, and passing the minimum around takes a third of MPI_Iallreduce's
 * time. */
seam_status team_first_failure(const team *t, seam_status mine) {
  int culprit = mine == SEAM_OK ? t->size : t->rank;
  for (int64_t distance = 1; distance < t->size; distance *= 2) {
    int heard = 0;
    MPI_Request send, receive;
    TRY_MPI(MPI_Isend(&culprit, 1, MPI_INT, (int)((t->rank + distance) % t->size), TAG_AGREE,
                      t->comm, &send));
    TRY_MPI(MPI_Irecv(&heard, 1, MPI_INT, (int)((t->rank + t->size - distance) % t->size),
                      TAG_AGREE, t->comm, &receive));
    TRY(progress_wait(t, &receive));
    TRY(progress_wait(t, &send));
    culprit = LESSER(culprit, heard);
  }
  return culprit == t->size ? SEAM_OK : share_failure(t, culprit, mine);
}

seam_status team_settle(const team *t, size_t lane, team_poll *poll, void *work) {
  enum { FAILED, BUSY, DONE };
  for (waiter idle = {.team = t};; waiter_pause(&idle)) {
    bool done = false;
    seam_status mine = poll(work, &done);
    if (mine == SEAM_ERR_MEMORY) mine = poll(work, &done); /* a shortage may pass */
    int64_t least[] = {mine != SEAM_OK ? FAILED
                       : done          ? DONE
                                       : BUSY,
                       (int64_t)lane, -(int64_t)lane};
    TRY(reduce(t, least, COUNT_OF(least), MPI_MIN, poll, work));
    if (least[1] != -least[2])
      return FAIL(SEAM_ERR_PEER, "the ranks are destroying different plans; all must destroy a "
                                 "context's plans in one order");
    if (least[0] != BUSY) return least[0] == DONE ? SEAM_OK : team_agree(t, mine);
  }
}

static seam_status refuse_if_abandoned(const team *t) {
  return t->abandoned ? FAIL(SEAM_ERR_TIMEOUT, "an earlier collective call on this context timed "
                                               "out, so its ranks are out of step")
                      : SEAM_OK;
}

static seam_status await_everyone(team *t, const options *o, MPI_Request *request) {
  options limits = *o;
  if (o->value[OPTION_TIMEOUT]) limits.value[OPTION_TIMEOUT] += o->value[OPTION_STALL];
  /* A context's first agreement follows a blocking call, and its team may yet move. */
  waiter w = {.team = t, .limits = &limits, .may_give_up = t->limits != NULL};
  const seam_status status = waiter_complete(&w, request);
  t->abandoned = status == SEAM_ERR_TIMEOUT;
  return status;
}

/* A late rank may pass one gate on the strength of ranks that have given up, but not a second. */
static seam_status pass_gate(team *t, const options *o) {
  if (o->value[OPTION_TIMEOUT] == 0) return SEAM_OK;
  MPI_Request request;
  TRY_MPI(MPI_Ibarrier(t->comm, &request));
  return await_everyone(t, o, &request);
}

seam_status team_muster(team *t, const options *o) {
  TRY(refuse_if_abandoned(t));
  TRY(pass_gate(t, o));
  return pass_gate(t, o);
}

seam_status team_agree_on_options(team *t, seam_status mine, const options *o) {
  enum { CULPRIT = 2 * OPTION_COUNT };
  TRY(refuse_if_abandoned(t));
  int64_t *least = t->agreement, *negated_most = least + OPTION_COUNT;
  for (int key = 0; key < OPTION_COUNT; key++) {
    least[key] = mine != SEAM_OK || option_table[key].per_rank ? 0 : o->value[key];
    negated_most[key] = -least[key];
  }
  least[CULPRIT] = mine == SEAM_OK ? t->size : t->rank;
  MPI_Request request;
  TRY_MPI(
      MPI_Iallreduce(MPI_IN_PLACE, least, CULPRIT + 1, MPI_INT64_T, MPI_MIN, t->comm, &request));
  TRY(await_everyone(t, o, &request));
  if (least[CULPRIT] != t->size) return share_failure(t, (int)least[CULPRIT], mine);
  for (option_key key = 0; key < OPTION_COUNT; key++) {
    char one[OPTION_TEXT_SIZE], other[OPTION_TEXT_SIZE];
    REQUIRE(least[key] == -negated_most[key],
            "the ranks disagree on option %s: some have %s and some %s", option_table[key].key,
            option_spell(key, least[key], one), option_spell(key, -negated_most[key], other));
  }
  return pass_gate(t, o);
}

seam_status team_post(const team *t, int rank, const uint32_t *data, size_t count) {
  if (count == 0) return SEAM_OK;
  MPI_Request request;
  TRY_MPI(MPI_Isend(data, (int)count, MPI_UINT32_T, rank, TAG_SETUP, t->comm, &request));
  return MPI_STATUS_OF(MPI_Request_free(&request));
}

seam_status team_collect(const team *t, int rank, uint32_t *data, size_t count) {
  if (count == 0) return SEAM_OK;
  MPI_Request request;
  TRY_MPI(MPI_Irecv(data, (int)count, MPI_UINT32_T, rank, TAG_SETUP, t->comm, &request));
  return progress_wait(t, &request);
}
