/* Contexts that their user has finished with, and that hold released plans.
 *
 * Freeing those plans is collective, and no call on such a context will come. So it waits here
 * until the same ranks create another context. */
#include "api/context.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static list leftovers;

void leftover_add(seam_ctx *ctx) {
  pthread_mutex_lock(&lock);
  list_append(&leftovers, &ctx->leftover);
  pthread_mutex_unlock(&lock);
}

/* Takes the one with these ranks and the lowest number from `least` up, or returns NULL. */
static seam_ctx *take(const team *t, int64_t least) {
  seam_ctx *found = NULL;
  pthread_mutex_lock(&lock);
  for (list *node = list_first(&leftovers); node; node = list_next(&leftovers, node)) {
    seam_ctx *c = ITEM_OF(node, seam_ctx, leftover);
    if (c->number < least || (found && found->number < c->number)) continue;
    int likeness = MPI_UNEQUAL;
    MPI_Comm_compare(t->comm, c->team.comm, &likeness);
    if (likeness == MPI_CONGRUENT) found = c;
  }
  if (found) list_remove(&found->leftover);
  pthread_mutex_unlock(&lock);
  return found;
}

seam_status leftovers_free(seam_ctx *ctx) {
  static _Atomic int64_t contexts_made;
  ctx->number = ctx->team.rank == 0 ? ++contexts_made : INT64_MAX;
  for (int64_t least = 0;;) {
    seam_ctx *c = take(&ctx->team, least);
    const int64_t mine = c ? c->number : INT64_MAX;
    int64_t minima[] = {ctx->number, mine, -mine};
    const seam_status status = team_reduce(&ctx->team, minima, COUNT_OF(minima), MPI_MIN);
    ctx->number = minima[0];
    least = -minima[2];
    if (c && status == SEAM_OK && minima[1] == least)
      context_free(c, true);
    else if (c)
      leftover_add(c);
    if (status != SEAM_OK || least == INT64_MAX) return status;
  }
}
