#include "registry.h"

#include <stdlib.h>

struct registry {
  MPI_Comm comm;
  seam_ctx *ctx;
  bool alone; /* there is one rank, or MPI has ended: nobody to agree with */
  registered_plan *newest;
  registry *next;
};

static registry *registries;

static const char no_memory[] = "a rank is out of memory";

/* Nobody is left to tell of a failure, and the owner has heard of any that ended the plan. */
static void empty_plan(registered_plan *p) {
  seam_gs_destroy(&p->gs);
  seam_sf_destroy(&p->sf);
}

static void destroy_plan(registered_plan *p) {
  empty_plan(p);
  if (p->older) p->older->newer = p->newer;
  *(p->newer ? &p->newer->older : &p->home->newest) = p->older;
  free(p);
}

/* Collective. Destroys the plans that every rank has retired, which all list in one order, and
 * returns whether every rank is `ready`. */
static bool sweep(registry *r, bool ready) {
  enum { BATCH = 4096 };
  if (r->alone) return ready;
  registered_plan *p = r->newest;
  do {
    unsigned char everywhere[1 + BATCH];
    int count = 0;
    everywhere[count++] = ready;
    for (const registered_plan *q = p; q && count <= BATCH; q = q->older)
      everywhere[count++] = q->retired;
    MPI_Allreduce(MPI_IN_PLACE, everywhere, count, MPI_UNSIGNED_CHAR, MPI_BAND, r->comm);
    ready = everywhere[0];
    for (int i = 1; i < count; i++) {
      registered_plan *older = p->older;
      if (everywhere[i]) destroy_plan(p);
      p = older;
    }
  } while (p);
  return ready;
}

/* Also ends the plans that were never freed, which drains their messages and prints their reports.
 * The context stays: destroying it would edit the attributes that MPI is just deleting. */
static int end_in_finalize(MPI_Comm self, int key, void *attribute, void *unused) {
  (void)self, (void)key, (void)unused;
  registry *r = attribute;
  for (registered_plan *p = r->newest, *older = NULL; p; p = older) {
    older = p->older;
    p->retired ? destroy_plan(p) : empty_plan(p);
  }
  r->alone = true;
  return MPI_SUCCESS;
}

static const char *open_registry(MPI_Comm comm, registry **made) {
  registry fresh = {.next = registries};
  if (seam_ctx_create(comm, NULL, &fresh.ctx) != SEAM_OK) return seam_last_error();
  MPI_Comm_dup(comm, &fresh.comm);
  int size = 0, key = MPI_KEYVAL_INVALID;
  MPI_Comm_size(comm, &size);
  fresh.alone = size == 1;
  registry *r = malloc(sizeof *r);
  if (!sweep(&fresh, r != NULL) || !r) {
    MPI_Comm_free(&fresh.comm);
    seam_ctx_destroy(&fresh.ctx);
    free(r);
    return no_memory;
  }
  *r = fresh;
  /* MPI_Finalize deletes these attributes newest first, so this runs while the context works. */
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_in_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, r);
  MPI_Comm_free_keyval(&key);
  *made = registries = r;
  return NULL;
}

static registry *find_registry(MPI_Comm comm) {
  int ended = 0;
  MPI_Finalized(&ended);
  if (ended || comm == MPI_COMM_NULL) return NULL; /* seam_ctx_create has the words for these */
  for (registry *r = registries; r; r = r->next) {
    int likeness = MPI_UNEQUAL;
    MPI_Comm_compare(comm, r->comm, &likeness);
    if (likeness == MPI_IDENT || likeness == MPI_CONGRUENT) return r;
  }
  return NULL;
}

const char *seam_registry_add(MPI_Comm comm, registered_plan **plan) {
  *plan = NULL;
  registry *r = find_registry(comm);
  const char *failure = r ? NULL : open_registry(comm, &r);
  if (failure) return failure;
  registered_plan *p = malloc(sizeof *p);
  if (!sweep(r, p != NULL) || !p) {
    free(p);
    return no_memory;
  }
  *p = (registered_plan){.ctx = r->ctx, .comm = r->comm, .home = r, .older = r->newest};
  if (p->older) p->older->newer = p;
  *plan = r->newest = p;
  return NULL;
}

void seam_registry_retire(registered_plan **plan) {
  registered_plan *p = *plan;
  *plan = NULL;
  if (!p) return;
  p->retired = true;
  if (p->home->alone) destroy_plan(p);
}
