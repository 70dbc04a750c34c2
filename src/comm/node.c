#include "comm/node.h"

#include "comm/descriptors.h"
#include "comm/progress.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* A rank of this machine, as it describes itself to the others. */
typedef struct {
  int32_t rank;
  int32_t shares; /* it has an arena, and has opened all the others */
  file_identity identity;
} member;

struct machine {
  int size, position;
  member *members; /* by ascending rank */
  arena *arena;
  arena_file *files;
  bool all_share;
  char unavailable_reason[ERROR_TEXT_SIZE];
};

static seam_status count_cores(const team *t, MPI_Comm comm, long *cores) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) memset(&allowed, 0xff, sizeof allowed);
  MPI_Request request;
  TRY_MPI(
      MPI_Iallreduce(MPI_IN_PLACE, &allowed, sizeof allowed, MPI_BYTE, MPI_BOR, comm, &request));
  TRY(progress_wait(t, &request));
  *cores = CPU_COUNT(&allowed);
#else
  (void)t, (void)comm;
  *cores = sysconf(_SC_NPROCESSORS_ONLN);
#endif
  return SEAM_OK;
}

/* A team may be a part of the job, and cannot ask the rest. The launchers of Open MPI and MPICH say
 * how many ranks they put here, but not which cores those may use. */
static bool job_oversubscribes_machine(void) {
  const char *ranks = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (!ranks) ranks = getenv("MPI_LOCALNRANKS");
  return ranks && strtol(ranks, NULL, 10) > sysconf(_SC_NPROCESSORS_ONLN);
}

static seam_status allocate_machine(team *t, MPI_Comm comm) {
  TRY(ALLOCATE_ZEROED(t->machine, 1));
  struct machine *m = t->machine;
  MPI_Comm_size(comm, &m->size);
  MPI_Comm_rank(comm, &m->position);
  TRY(ALLOCATE_ZEROED(m->members, m->size));
  m->members[m->position].rank = t->rank;
  return ALLOCATE_ZEROED(m->files, m->size);
}

/* Also a barrier among the machine's ranks. */
static seam_status gather_members(const team *t, MPI_Comm comm) {
  struct machine *m = t->machine;
  MPI_Request request;
  TRY_MPI(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, m->members, sizeof(member), MPI_BYTE, comm,
                         &request));
  TRY(progress_wait(t, &request));
  m->all_share = true;
  for (int i = 0; i < m->size; i++) m->all_share = m->all_share && m->members[i].shares;
  return SEAM_OK;
}

static bool is_to_open(const struct machine *m, int i) {
  return m->members[i].identity.process && !m->files[i].first_page;
}

static seam_status open_file(struct machine *m, int i, int descriptor) {
  const seam_status status = arena_file_open(&m->files[i], descriptor);
  close(descriptor);
  return status;
}

static seam_status open_through_proc(struct machine *m) {
  for (int i = 0, descriptor = -1; i < m->size; i++) {
    if (!is_to_open(m, i)) continue;
    TRY(descriptor_open(&m->members[i].identity, &descriptor));
    TRY(open_file(m, i, descriptor));
  }
  return SEAM_OK;
}

/* For ranks in containers of their own. In each round a rank sends one descriptor and gets one, so
 * that no socket's queue fills. */
static seam_status open_through_sockets(const team *t, MPI_Comm comm) {
  struct machine *m = t->machine;
  member *self = &m->members[m->position];
  const int socket = self->identity.process ? descriptor_socket(&self->identity) : -1;
  bool opened_all = socket >= 0;
  seam_status status = SEAM_OK;
  for (int distance = 0; distance < m->size && status == SEAM_OK; distance++) {
    const member *to = &m->members[(m->position + distance) % m->size];
    const int from = (m->position + m->size - distance) % m->size;
    if (socket >= 0 && to != self && !to->shares)
      descriptor_send(socket, &self->identity, &to->identity);
    MPI_Request request;
    status = MPI_STATUS_OF(MPI_Ibarrier(comm, &request));
    if (status == SEAM_OK) status = progress_wait(t, &request);
    if (self->shares || distance == 0 || !m->members[from].identity.process) continue;
    int descriptor = -1;
    if (!opened_all || !descriptor_receive(socket, &m->members[from].identity, &descriptor))
      opened_all = false;
    else if (is_to_open(m, from))
      opened_all = open_file(m, from, descriptor) == SEAM_OK;
    else
      close(descriptor);
  }
  if (socket >= 0) close(socket);
  self->shares = self->shares || opened_all;
  return status == SEAM_OK ? gather_members(t, comm) : status;
}

/* `mine` is whether this rank has an arena to offer. */
static seam_status share_arenas(team *t, MPI_Comm comm, seam_status mine) {
  struct machine *m = t->machine;
  member *self = &m->members[m->position];
  TRY(gather_members(t, comm));
  if (mine == SEAM_OK) mine = open_through_proc(m);
  self->shares = mine == SEAM_OK;
  TRY(gather_members(t, comm));
  if (!m->all_share) TRY(open_through_sockets(t, comm));
  if (team_agree(t, self->shares ? SEAM_OK : mine) == SEAM_OK) return SEAM_OK;
  snprintf(m->unavailable_reason, sizeof m->unavailable_reason, "%s", error_text());
  int64_t some_node_shares =
      node_shares_memory(t, t->limits) && node_members(t, t->limits, NULL) > 1;
  TRY(team_reduce(t, &some_node_shares, 1, MPI_MAX));
  if (some_node_shares) m->unavailable_reason[0] = '\0';
  return SEAM_OK;
}

static seam_status discover(team *t, MPI_Comm comm) {
  TRY(team_agree(t, allocate_machine(t, comm)));
  struct machine *m = t->machine;
  int descriptor = -1;
  seam_status mine = arena_create(&m->arena, &m->files[m->position], &descriptor);
  if (mine == SEAM_OK) mine = file_identify(descriptor, &m->members[m->position].identity);
  seam_status status = team_agree(t, mine == SEAM_ERR_MEMORY ? mine : SEAM_OK);
  if (status == SEAM_OK) status = share_arenas(t, comm, mine);
  if (descriptor >= 0) close(descriptor);
  TRY(status);
  long cores = 0;
  status = count_cores(t, comm, &cores);
  t->oversubscribed = m->size > cores || job_oversubscribes_machine();
  TRY(team_agree(t, status));
  if (m->all_share && team_is_one_node(t, t->limits)) t->files = m->files;
  return SEAM_OK;
}

seam_status machine_discover(team *t) {
  MPI_Comm comm;
  TRY_MPI(MPI_Comm_split_type(t->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
  const seam_status status = discover(t, comm);
  MPI_Comm_free(&comm);
  return status;
}

void machine_free(team *t) {
  struct machine *m = t->machine;
  if (!m) return;
  arena_destroy(m->arena);
  for (int i = 0; m->files && i < m->size; i++) arena_file_close(&m->files[i]);
  free(m->files);
  free(m->members);
  free(m);
  t->machine = NULL;
}

int machine_size(const team *t) { return t->machine->size; }
int machine_position(const team *t) { return t->machine->position; }

static const member *find_member(const struct machine *m, int32_t rank) {
  return bsearch(&rank, m->members, (size_t)m->size, sizeof(member), compare_ranks);
}

static bool in_same_run(const team *t, const options *o, int rank) {
  const int64_t run = o->value[OPTION_RANKS_PER_NODE];
  return rank / run == t->rank / run;
}

bool node_holds(const team *t, const options *o, int rank) {
  return in_same_run(t, o, rank) && find_member(t->machine, rank);
}

int node_members(const team *t, const options *o, int *ranks) {
  int count = 0;
  for (const member *m = t->machine->members, *end = m + t->machine->size; m < end; m++) {
    if (!in_same_run(t, o, m->rank)) continue;
    if (ranks) ranks[count] = m->rank;
    count++;
  }
  return count;
}

int node_guess(const team *t, int node_ranks, int rank) {
  const struct machine *m = t->machine;
  const int stride = m->size > 1 ? m->members[1].rank - m->members[0].rank : 1;
  return rank / stride / node_ranks * stride + rank % stride;
}

bool team_is_one_node(const team *t, const options *o) {
  return machine_size(t) == t->size && o->value[OPTION_RANKS_PER_NODE] >= t->size;
}

bool node_shares_memory(const team *t, const options *o) {
  const struct machine *m = t->machine;
  for (int i = 0; !m->all_share && i < m->size; i++)
    if (!m->members[i].shares && in_same_run(t, o, m->members[i].rank)) return false;
  return true;
}

const char *shared_memory_unavailable_reason(const team *t) {
  return t->machine->unavailable_reason[0] ? t->machine->unavailable_reason : NULL;
}

seam_status shared_allocate(const team *t, int reader, size_t bytes, shared_block *block) {
  return arena_allocate(t->machine->arena, reader, bytes, block);
}

seam_status shared_map(const team *t, int owner, shared_address address, shared_block *block) {
  const struct machine *m = t->machine;
  return arena_map(m->arena, &m->files[find_member(m, owner) - m->members], address, block);
}
