#include "comm/node.h"

#include "comm/progress.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
  int64_t rank;
  arena_address address;
} resident;

struct node {
  int size, index;
  resident *residents; /* by ascending rank */
  arena *arenas;
  char obstacle[ERROR_TEXT_SIZE];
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
static bool job_crowds_machine(void) {
  const char *ranks = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (!ranks) ranks = getenv("MPI_LOCALNRANKS");
  return ranks && strtol(ranks, NULL, 10) > sysconf(_SC_NPROCESSORS_ONLN);
}

static seam_status allocate_node(team *t, MPI_Comm comm) {
  TRY(ALLOCATE_ZEROED(t->node, 1));
  MPI_Comm_size(comm, &t->node->size);
  MPI_Comm_rank(comm, &t->node->index);
  TRY(ALLOCATE_ZEROED(t->node->residents, t->node->size));
  return ALLOCATE_ZEROED(t->node->arenas, t->node->size);
}

/* A rank that has no arena gives the cause itself. */
static seam_status open_arenas(struct node *n) {
  for (int i = 0; i < n->size; i++)
    if (i != n->index && n->residents[i].address.process)
      TRY(arena_open(&n->arenas[i], &n->residents[i].address));
  return SEAM_OK;
}

static seam_status meet_residents(team *t, MPI_Comm comm, seam_status sharing) {
  struct node *n = t->node;
  n->residents[n->index].rank = t->rank;
  MPI_Request request;
  TRY_MPI(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, n->residents, sizeof(resident), MPI_BYTE, comm,
                         &request));
  TRY(progress_wait(t, &request));
  if (team_agree(t, sharing == SEAM_OK ? open_arenas(n) : sharing) != SEAM_OK)
    snprintf(n->obstacle, sizeof n->obstacle, "%s", error_text());

  long cores = 0;
  TRY(count_cores(t, comm, &cores));
  t->crowded = n->size > cores || job_crowds_machine();
  return SEAM_OK;
}

static seam_status settle_in(team *t, MPI_Comm comm) {
  struct node *n = t->node;
  arena_address *address = &n->residents[n->index].address;
  const seam_status status = meet_residents(t, comm, arena_create(&n->arenas[n->index], address));
  arena_withdraw(address);
  return status;
}

seam_status node_discover(team *t, seam_status mine) {
  MPI_Comm comm;
  TRY_MPI(MPI_Comm_split_type(t->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
  seam_status status = team_agree(t, mine == SEAM_OK ? allocate_node(t, comm) : mine);
  if (status == SEAM_OK) status = team_agree(t, settle_in(t, comm));
  MPI_Comm_free(&comm);
  return status;
}

void node_free(team *t) {
  struct node *n = t->node;
  if (!n) return;
  for (int i = 0; n->arenas && i < n->size; i++) arena_close(&n->arenas[i]);
  free(n->arenas);
  free(n->residents);
  free(n);
  t->node = NULL;
}

const char *node_obstacle(const team *t) { return t->node->obstacle[0] ? t->node->obstacle : NULL; }

int node_size(const team *t) { return t->node->size; }
int node_position(const team *t) { return t->node->index; }

static int compare_ranks(const void *a, const void *b) {
  return (int)(((const resident *)a)->rank - ((const resident *)b)->rank);
}

static const resident *find_resident(const struct node *n, int rank) {
  const resident key = {.rank = rank};
  return bsearch(&key, n->residents, (size_t)n->size, sizeof key, compare_ranks);
}

bool node_holds(const team *t, const options *o, int rank) {
  const int64_t run = o->value[OPTION_RANKS_PER_NODE];
  return rank / run == t->rank / run && find_resident(t->node, rank);
}

int node_members(const team *t, const options *o, int *ranks) {
  int count = 0;
  for (int i = 0; i < t->node->size; i++) {
    const int rank = (int)t->node->residents[i].rank;
    if (!node_holds(t, o, rank)) continue;
    if (ranks) ranks[count] = rank;
    count++;
  }
  return count;
}

arena *node_arena(const team *t, int rank) {
  return &t->node->arenas[find_resident(t->node, rank) - t->node->residents];
}
