#include "comm/tags.h"

struct tag_table {
  buffer taken; /* a byte for each pair so far */
  size_t count, lowest_free, per_comm;
  buffer further; /* the communicators after the team's own */
  size_t nfurther;
};

static seam_status make_room(team *t) {
  if (!t->tags) {
    int *bound = NULL, found = 0;
    TRY_MPI(MPI_Comm_get_attr(t->has_world ? MPI_COMM_WORLD : t->comm, MPI_TAG_UB, &bound, &found));
    TRY(ALLOCATE_ZEROED(t->tags, 1));
    t->tags->per_comm = (size_t)((found ? *bound : INT16_MAX) - TAG_FIRST_PAIR + 1) / 2;
  }
  TRY(buffer_grow(&t->tags->taken, t->tags->count + 2));
  return buffer_grow(&t->tags->further, (t->tags->nfurther + 2) * sizeof(MPI_Comm));
}

seam_status tags_open_another(team *t, tag_pair *tags) {
  struct tag_table *all = t->tags;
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
  *tags = (tag_pair){comm == 0 ? t->comm : further[comm - 1],
                     TAG_FIRST_PAIR + 2 * (int)(number % all->per_comm), number};
  return SEAM_OK;
}

seam_status tags_open(team *t, seam_status mine, tag_pair *tags) {
  TRY(team_agree(t, mine == SEAM_OK ? make_room(t) : mine));
  return tags_open_another(t, tags);
}

void tags_close(team *t, tag_pair *tags) {
  if (tags->tag == 0) return;
  ((bool *)t->tags->taken.data)[tags->number] = false;
  t->tags->lowest_free = LESSER(t->tags->lowest_free, tags->number);
  tags->tag = 0;
}

void tags_free(team *t) {
  if (!t->tags) return;
  for (size_t i = 0; i < t->tags->nfurther && !mpi_has_ended; i++)
    MPI_Comm_free((MPI_Comm *)t->tags->further.data + i);
  free(t->tags->taken.data);
  free(t->tags->further.data);
  free(t->tags);
  t->tags = NULL;
}
