#include "layout.h"

#include <dlfcn.h>

static int machines;

/* Stands in for a launcher that deals ranks round the machines. */
int PMPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm) {
  if (machines) return PMPI_Comm_split(comm, world_rank % machines, key, newcomm);
  __typeof__(PMPI_Comm_split_type) *real = dlsym(RTLD_NEXT, "PMPI_Comm_split_type");
  return real(comm, split_type, key, info, newcomm);
}

void open_layout(layout *l) {
  char options[200];
  (void)snprintf(options, sizeof options, "device=%s ranks_per_node=%d %s",
                 tested_device() ? tested_device() : "none", l->run ? l->run : INT32_MAX,
                 l->options ? l->options : "");
  for (int rank = 0; rank < world_size; rank++)
    l->nodes[rank] = l->interleaved ? rank % l->interleaved : l->run ? rank / l->run : 0;
  machines = l->interleaved;
  assert_ok(seam_ctx_create(MPI_COMM_WORLD, options, &l->ctx));
  machines = 0;
}

static void visit(layout l, void (*body)(const layout *l)) {
  if (l.run >= world_size || l.interleaved >= world_size) return;
  open_layout(&l);
  body(&l);
  assert_ok(seam_ctx_destroy(&l.ctx));
}

void for_each_layout(void (*body)(const layout *l)) {
  const layout on_host[] = {{0},        {.options = "transport=mpi"},           {.run = 1},
                            {.run = 3}, {.options = "transport=mpi", .run = 2}, {.interleaved = 2}};
  const layout on_device[] = {{.options = IN_A_KERNEL}, {.run = 2}};
  for (int i = 0; i < (tested_device() ? COUNT(on_device) : COUNT(on_host)); i++)
    visit(tested_device() ? on_device[i] : on_host[i], body);
}

static void assert_right(const layout *l, const char *failure) {
  if (failure)
    fail_msg("'%s' run %d interleaved %d: %s", l->options ? l->options : "", l->run, l->interleaved,
             failure);
}

void prepare(batch *b, const layout *l) {
  b->device = tested_device() ? l->ctx : NULL;
  assert_right(l, batch_prepare(b));
}

void verify(batch *b, const layout *l) {
  assert_right(l, batch_judge(b, l->nodes));
  batch_free(b);
}

void verify_untouched(batch *b) {
  assert_null(batch_judge(b, NULL));
  batch_free(b);
}

void check(batch *b, const layout *l, bool split) {
  b->device = tested_device() ? l->ctx : NULL;
  assert_right(l, batch_try(b, l->ctx, l->nodes, split));
}
