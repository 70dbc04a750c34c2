#include "registry.h"

#include <stdlib.h>

/* The context of one ordered group of ranks. */
typedef struct entry {
  seam_ctx *ctx;
  MPI_Comm comm;
  uintptr_t number; /* which the group's communicators carry as an attribute */
  int size;
  bool is_world, in_world;
  registered_plan *plans;
  struct entry *next;
} entry;

static entry *entries; /* oldest first, so all ranks walk the ones that they share in one order */
static int number_key = MPI_KEYVAL_INVALID;

void seam_registry_release(registered_plan *plan) {
  if (!plan->link) return;
  int size = 0;
  MPI_Comm_size(plan->comm, &size);
  /* A lone rank has nobody to wait for, so its memory can return at once. */
  if (plan->gs) size == 1 ? seam_gs_destroy(&plan->gs) : seam_gs_release(&plan->gs);
  if (plan->sf) size == 1 ? seam_sf_destroy(&plan->sf) : seam_sf_release(&plan->sf);
  *plan->link = plan->next;
  if (plan->next) plan->next->link = plan->link;
  *plan = (registered_plan){0};
}

/* Collective. Ending the plans drains their messages and prints their reports. */
static void destroy_entry(entry **link) {
  entry *e = *link;
  *link = e->next;
  while (e->plans) seam_registry_release(e->plans);
  seam_ctx_destroy(&e->ctx);
  MPI_Comm_free(&e->comm);
  free(e);
}

static int end_in_finalize(MPI_Comm self, int key, void *attribute, void *unused) {
  (void)self, (void)key, (void)attribute, (void)unused;
  while (entries) destroy_entry(&entries);
  return MPI_SUCCESS;
}

/* Follows the first context, since MPI_Finalize deletes attributes newest first, and Seam's own
 * marks its end. */
static void create_keys(void) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_in_finalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  MPI_Comm_free_keyval(&key);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &number_key, NULL);
}

static bool has_all_ranks_of(MPI_Comm whole, MPI_Comm part) {
  MPI_Group groups[3];
  int outside = 0;
  MPI_Comm_group(part, &groups[0]);
  MPI_Comm_group(whole, &groups[1]);
  MPI_Group_difference(groups[0], groups[1], &groups[2]);
  MPI_Group_size(groups[2], &outside);
  for (int i = 0; i < 2 + (outside > 0); i++) MPI_Group_free(&groups[i]);
  return outside == 0;
}

static bool has_same_ranks(MPI_Comm one, MPI_Comm other) {
  int likeness = MPI_UNEQUAL;
  MPI_Comm_compare(one, other, &likeness);
  return likeness == MPI_IDENT || likeness == MPI_CONGRUENT;
}

/* Collective over `current`. Destroys the other contexts within its ranks that have no plan. The
 * world's and a lone rank's stay: they are sure to be needed again, and there is one of each. */
static void destroy_unused(const entry *current) {
  for (entry **link = &entries, *e; (e = *link);) {
    int used = true;
    if (e != current && !e->is_world && e->size > 1 && e->size <= current->size &&
        (current->is_world ? e->in_world : has_all_ranks_of(current->comm, e->comm)))
      MPI_Allreduce(&(int){e->plans != NULL}, &used, 1, MPI_INT, MPI_LOR, e->comm);
    if (used)
      link = &e->next;
    else
      destroy_entry(link);
  }
}

static entry *create_entry(MPI_Comm comm, seam_status *status) {
  static uintptr_t entries_made;
  entry *e = calloc(1, sizeof *e), **end = &entries;
  if (!e) seam_explain_next_failure("there is no memory for a context");
  *status = seam_ctx_create(comm, NULL, e ? &e->ctx : NULL);
  if (!e || *status != SEAM_OK) {
    free(e);
    return NULL;
  }
  if (entries_made == 0) create_keys();
  e->number = ++entries_made;
  MPI_Comm_dup(comm, &e->comm);
  MPI_Comm_size(comm, &e->size);
  e->is_world = has_same_ranks(comm, MPI_COMM_WORLD);
  e->in_world = e->is_world || has_all_ranks_of(MPI_COMM_WORLD, comm);
  while (*end) end = &(*end)->next;
  return *end = e;
}

/* Comparing groups can take time quadratic in their size, so a communicator remembers the result,
 * and its duplicates inherit it. */
static void remember(MPI_Comm comm, const entry *e) {
  MPI_Comm_set_attr(comm, number_key, (void *)e->number);
  if (e->is_world) MPI_Comm_set_attr(MPI_COMM_WORLD, number_key, (void *)e->number);
}

static entry *find_entry(MPI_Comm comm) {
  int remembered = 0;
  void *number = NULL;
  if (!entries || comm == MPI_COMM_NULL) return NULL; /* also before and after MPI runs */
  MPI_Comm_get_attr(comm, number_key, &number, &remembered);
  for (entry *e = entries; remembered && e; e = e->next)
    if (e->number == (uintptr_t)number) return e;
  for (entry *e = entries; e; e = e->next)
    if (has_same_ranks(comm, e->comm)) return remember(comm, e), e;
  return NULL;
}

seam_status seam_registry_add(MPI_Comm comm, registered_plan *plan) {
  entry *e = find_entry(comm);
  const bool is_new = !e;
  if (is_new) {
    seam_status status = SEAM_OK;
    if (!(e = create_entry(comm, &status))) return status;
    remember(comm, e);
  }
  /* Only for these is it cheap enough to tell which contexts lie within. */
  if (is_new || e->is_world) destroy_unused(e);
  *plan = (registered_plan){.ctx = e->ctx, .comm = e->comm, .next = e->plans, .link = &e->plans};
  if (plan->next) plan->next->link = &plan->next;
  e->plans = plan;
  return SEAM_OK;
}
