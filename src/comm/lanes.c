#include "comm/lanes.h"

struct lanes {
  buffer taken; /* a byte for each lane so far */
  size_t count, lowest_free, per_comm;
  buffer further; /* the communicators after the team's own */
  size_t nfurther;
};

static seam_status make_room(team *t) {
  if (!t->lanes) {
    int *bound = NULL, found = 0;
    TRY_MPI(MPI_Comm_get_attr(t->has_world ? MPI_COMM_WORLD : t->comm, MPI_TAG_UB, &bound, &found));
    TRY(ALLOCATE_ZEROED(t->lanes, 1));
    t->lanes->per_comm = (size_t)((found ? *bound : INT16_MAX) - TAG_FIRST_LANE + 1) / 2;
  }
  TRY(buffer_grow(&t->lanes->taken, t->lanes->count + 1));
  return buffer_grow(&t->lanes->further, (t->lanes->nfurther + 1) * sizeof(MPI_Comm));
}

seam_status lane_open(team *t, seam_status mine, lane *l) {
  TRY(team_agree(t, mine == SEAM_OK ? make_room(t) : mine));
  struct lanes *all = t->lanes;
  bool *taken = all->taken.data;
  MPI_Comm *further = all->further.data;
  size_t number = all->lowest_free;
  while (number < all->count && taken[number]) number++;
  const size_t comm = number / all->per_comm;
  if (comm > all->nfurther) {
    TRY(team_agree(t, MPI_STATUS_OF(MPI_Comm_dup(t->comm, &further[all->nfurther]))));
    all->nfurther++;
  }
  taken[number] = true;
  all->count = GREATER(all->count, number + 1);
  all->lowest_free = number + 1;
  *l = (lane){comm == 0 ? t->comm : further[comm - 1],
              TAG_FIRST_LANE + 2 * (int)(number % all->per_comm), number};
  return SEAM_OK;
}

void lane_close(team *t, lane *l) {
  if (l->tag == 0) return;
  ((bool *)t->lanes->taken.data)[l->number] = false;
  t->lanes->lowest_free = LESSER(t->lanes->lowest_free, l->number);
  l->tag = 0;
}

void lanes_free(team *t) {
  if (!t->lanes) return;
  for (size_t i = 0; i < t->lanes->nfurther && !mpi_has_ended; i++)
    MPI_Comm_free((MPI_Comm *)t->lanes->further.data + i);
  free(t->lanes->taken.data);
  free(t->lanes->further.data);
  free(t->lanes);
  t->lanes = NULL;
}
