#include "comm/team.h"

#include "comm/progress.h"

#include <pthread.h>
#include <stdio.h>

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

atomic_bool mpi_has_ended;
static pthread_mutex_t finalize_lock = PTHREAD_MUTEX_INITIALIZER;
static list finalize_hooks;

void finalize_hook_add(finalize_hook *h, void (*run)(void *owner), void *owner) {
  *h = (finalize_hook){.run = run, .owner = owner};
  pthread_mutex_lock(&finalize_lock);
  list_append(&finalize_hooks, &h->listed);
  pthread_mutex_unlock(&finalize_lock);
}

void finalize_hook_run(finalize_hook *h) {
  pthread_mutex_lock(&finalize_lock);
  if (is_listed(&h->listed)) h->run(h->owner);
  list_remove(&h->listed);
  pthread_mutex_unlock(&finalize_lock);
}

static int note_finalize(MPI_Comm comm, int key, void *attribute, void *unused) {
  (void)comm, (void)key, (void)attribute, (void)unused;
  for (list *first = NULL; (first = list_first(&finalize_hooks));)
    finalize_hook_run(ITEM_OF(first, finalize_hook, listed));
  mpi_has_ended = true;
  return MPI_SUCCESS;
}

/* MPI_Finalize first deletes MPI_COMM_SELF's attributes, newest first. That spares each exchange a
 * query, and a program's later attributes can still use Seam as they are deleted. */
static void watch_finalize(void) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Comm_free_keyval(&key);
}

/* Open MPI 5 has sessions, though its MPI_VERSION is 3. */
#ifdef MPI_SESSION_NULL
enum { HAS_SESSIONS = true };
#else
enum { HAS_SESSIONS = false };
#endif

seam_status team_join(MPI_Comm comm, team *t) {
  static atomic_flag watching = ATOMIC_FLAG_INIT;
  int started = 0, ended = 0, between_groups = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  /* With sessions, any other communicator may come from MPI_Comm_create_from_group. */
  const bool predefined = comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF || comm == MPI_COMM_NULL;
  if (!started && (!HAS_SESSIONS || predefined))
    return FAIL(SEAM_ERR_STATE, "Seam was called before MPI_Init");
  if (ended) mpi_has_ended = true;
  TRY(mpi_running());
  if (started && !atomic_flag_test_and_set(&watching)) watch_finalize();
  *t = (team){.has_world = started, .oversubscribed = true};
  REQUIRE(comm != MPI_COMM_NULL, "the communicator is MPI_COMM_NULL");
  TRY_MPI(MPI_Comm_test_inter(comm, &between_groups));
  REQUIRE(!between_groups, "the communicator is an intercommunicator; merge it first");
  TRY(duplicate(comm, &t->comm));
  MPI_Comm_rank(t->comm, &t->rank);
  MPI_Comm_size(t->comm, &t->size);
  snprintf(t->name, sizeof t->name, "rank %d", t->rank);
  return SEAM_OK;
}

void team_leave(team *t) {
  if (!mpi_has_ended) MPI_Comm_free(&t->comm);
}

seam_status team_reduce(const team *t, int64_t *values, int count, MPI_Op op) {
  if (t->size == 1) return SEAM_OK;
  MPI_Request request;
  TRY_MPI(MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, op, t->comm, &request));
  return progress_wait(t, &request);
}

seam_status team_sum_below(const team *t, int64_t value, int64_t *sum) {
  MPI_Request request;
  TRY_MPI(MPI_Iscan(&value, sum, 1, MPI_INT64_T, MPI_SUM, t->comm, &request));
  TRY(progress_wait(t, &request));
  *sum -= value;
  return SEAM_OK;
}

seam_status team_broadcast(const team *t, void *data, size_t bytes, int root) {
  MPI_Request request;
  TRY_MPI(MPI_Ibcast(data, (int)bytes, MPI_BYTE, root, t->comm, &request));
  return progress_wait(t, &request);
}

seam_status team_share_failure(const team *t, int culprit, seam_status mine) {
  struct {
    seam_status status;
    char text[ERROR_TEXT_SIZE];
  } failure = {.status = mine};
  memcpy(failure.text, error_text(), sizeof failure.text);
  TRY(team_broadcast(t, &failure, sizeof failure, culprit));
  return FAIL(failure.status, "rank %d: %s", culprit, failure.text);
}

/* ---- Agreement ----
 * Set-up agrees many times. Passing a minimum round the ranks, over a distance that doubles, takes
 * a third of MPI_Iallreduce's time, and less again in shared memory. */

/* The first page of a rank's file has two words for each distance, and alternates. Nobody can be
 * two agreements ahead of a rank that has yet to read. */
enum { WORDS_APART = 16, MOST_DISTANCES = 15 };
typedef struct {
  _Atomic uint64_t words[MOST_DISTANCES][2][WORDS_APART]; /* the agreement's number, and a value */
  uint32_t agreements;
} agreement_page;

typedef struct {
  waiter waiter;
  team_poll *poll; /* of work that a rank that has yet to come may be waiting for, or NULL */
  void *work;
} agreement;

/* A poll that fails will fail again later. */
static void pause_agreement(agreement *a) {
  if (a->poll) a->poll(a->work, &(bool){false});
  waiter_pause(&a->waiter);
}

static int32_t pass_in_memory(agreement *a, int step, int from, int32_t value) {
  const team *t = a->waiter.team;
  agreement_page *own = (void *)t->files[t->rank].first_page;
  agreement_page *other = (void *)t->files[from].first_page;
  const uint64_t number = own->agreements += step == 0;
  atomic_store_explicit(own->words[step][number % 2], number << 32 | (uint32_t)value,
                        memory_order_release);
  for (;; pause_agreement(a)) {
    const uint64_t word =
        atomic_load_explicit(other->words[step][number % 2], memory_order_acquire);
    if (word >> 32 == number) return (int32_t)word;
  }
}

static seam_status pass_by_message(agreement *a, int to, int from, int32_t value, int32_t *heard) {
  const team *t = a->waiter.team;
  MPI_Request requests[2];
  TRY_MPI(MPI_Isend(&value, 1, MPI_INT32_T, to, TAG_AGREE, t->comm, &requests[0]));
  TRY_MPI(MPI_Irecv(heard, 1, MPI_INT32_T, from, TAG_AGREE, t->comm, &requests[1]));
  for (int received = 0; a->poll; pause_agreement(a)) {
    TRY_MPI(MPI_Test(&requests[1], &received, MPI_STATUS_IGNORE));
    if (received) break;
  }
  TRY(waiter_complete(&a->waiter, &requests[1]));
  return waiter_complete(&a->waiter, &requests[0]);
}

static seam_status find_minimum(agreement *a, int32_t *value) {
  const team *t = a->waiter.team;
  for (int64_t distance = 1, step = 0; distance < t->size; distance *= 2, step++) {
    const int to = (int)((t->rank + distance) % t->size),
              from = (int)((t->rank + t->size - distance) % t->size);
    int32_t heard = 0;
    if (t->files && t->size <= 1 << MOST_DISTANCES)
      heard = pass_in_memory(a, (int)step, from, *value);
    else
      TRY(pass_by_message(a, to, from, *value, &heard));
    *value = LESSER(*value, heard);
  }
  return SEAM_OK;
}

seam_status team_minimum(const team *t, int32_t *value) {
  return find_minimum(&(agreement){.waiter.team = t}, value);
}

seam_status team_first_failure(const team *t, seam_status mine) {
  int32_t culprit = mine == SEAM_OK ? t->size : t->rank;
  TRY(team_minimum(t, &culprit));
  return culprit == t->size ? SEAM_OK : team_share_failure(t, culprit, mine);
}

seam_status team_poll_until_done(const team *t, team_poll *poll, void *work) {
  enum { FAILED, BUSY, DONE };
  for (agreement a = {{.team = t}, poll, work};; waiter_pause(&a.waiter)) {
    bool done = false;
    seam_status mine = poll(work, &done);
    if (mine == SEAM_ERR_MEMORY) mine = poll(work, &done); /* a shortage may pass */
    int32_t least = mine != SEAM_OK ? FAILED : done ? DONE : BUSY;
    TRY(find_minimum(&a, &least));
    if (least != BUSY) return least == DONE ? SEAM_OK : team_agree(t, mine);
  }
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

static seam_status swap_items(const team *t, int count, const int32_t *ranks, const uint32_t *out,
                              uint32_t *in, size_t words) {
  for (int i = 0; i < count; i++)
    if (ranks[i] >= 0) TRY(team_post(t, ranks[i], out + (size_t)i * words, words));
  for (int i = 0; i < count; i++)
    if (ranks[i] >= 0) TRY(team_collect(t, ranks[i], in + (size_t)i * words, words));
  return SEAM_OK;
}

seam_status team_handshake(const team *t, int count, const int32_t *ranks, const void *out,
                           void *in, size_t item_bytes) {
  return team_agree(t, swap_items(t, count, ranks, out, in, item_bytes / sizeof(uint32_t)));
}
