#include "comm/node.h"

#include "comm/progress.h"

#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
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

static seam_status allocate_node(team *t, MPI_Comm comm) {
  TRY(ALLOCATE_ZEROED(t->node, 1));
  MPI_Comm_size(comm, &t->node->size);
  MPI_Comm_rank(comm, &t->node->index);
  TRY(ALLOCATE_ZEROED(t->node->residents, t->node->size));
  return ALLOCATE_ZEROED(t->node->arenas, t->node->size);
}

static seam_status meet_residents(team *t, MPI_Comm comm) {
  struct node *n = t->node;
  resident *me = &n->residents[n->index];
  me->rank = t->rank;
  seam_status sharing = arena_create(&n->arenas[n->index], &me->address);
  MPI_Request request;
  TRY_MPI(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, n->residents, sizeof *me, MPI_BYTE, comm,
                         &request));
  TRY(progress_wait(t, &request));

  /* A rank that has no arena gives the cause itself. */
  const resident *next = &n->residents[(n->index + 1) % n->size];
  arena *theirs = NULL;
  if (sharing == SEAM_OK && next->address.process)
    sharing = node_arena(t, (int)next->rank, &theirs);
  if (team_agree(t, sharing) != SEAM_OK)
    snprintf(n->obstacle, sizeof n->obstacle, "%s", error_text());

  long cores = 0;
  TRY(count_cores(t, comm, &cores));
  t->crowded = n->size > cores;
  return SEAM_OK;
}

seam_status node_discover(team *t, seam_status mine) {
  MPI_Comm comm;
  TRY_MPI(MPI_Comm_split_type(t->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
  seam_status status = team_agree(t, mine == SEAM_OK ? allocate_node(t, comm) : mine);
  if (status == SEAM_OK) status = team_agree(t, meet_residents(t, comm));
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

seam_status node_map(const team *t, int rank, uint64_t offset, size_t bytes, void **memory) {
  arena visited;
  TRY(arena_open(&visited, &find_resident(t->node, rank)->address));
  void *mapped =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, visited.descriptor, (off_t)offset);
  arena_close(&visited);
  if (mapped == MAP_FAILED) return FAIL(SEAM_ERR_MEMORY, "cannot map rank %d's memory", rank);
  *memory = mapped;
  return SEAM_OK;
}

seam_status node_arena(team *t, int rank, arena **a) {
  const resident *r = find_resident(t->node, rank);
  *a = &t->node->arenas[r - t->node->residents];
  return (*a)->open ? SEAM_OK : arena_open(*a, &r->address);
}
