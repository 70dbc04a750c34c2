#include "ghosts.h"

#include <sys/mman.h>

static int next_rank(void) { return (world_rank + 1) % world_size; }

seam_sf *ghost_forest(const setting *s, int64_t n) {
  pattern p = line_forest(n, next_rank());
  for (int64_t i = 0; i < n; i++) p.roots[i].index = n - 1 - i;
  seam_sf *sf = make_plan(s->ctx, &p, s->options);
  free_pattern(&p);
  return sf;
}

/* Call k reads the roots from value k on, so that no two calls carry the same values. */
static burst map_arrays(int64_t n, int calls, int components) {
  const int64_t each = n * components, nroots = each + calls;
  burst b = {
      n,   (nroots + calls * (each + 1)) * (int64_t)sizeof(int64_t), calls, components, NULL, NULL,
      NULL};
  b.roots = mmap(NULL, b.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(b.roots != MAP_FAILED);
  b.leaves = b.roots + nroots;
  b.requests = (seam_request **)(b.leaves + calls * each);
  for (int64_t i = 0; i < nroots; i++) b.roots[i] = i * world_size + world_rank;
  return b;
}

static seam_field field_at(const burst *b, int64_t *values) {
  return (seam_field){.data = values, .type = SEAM_I64, .components = b->components};
}

burst begin_burst(seam_sf *sf, int64_t n, int calls, int components) {
  burst b = map_arrays(n, calls, components);
  for (int k = 0; k < calls; k++) {
    const seam_field roots = field_at(&b, b.roots + k),
                     leaves = field_at(&b, b.leaves + k * n * components);
    assert_ok(seam_sf_bcast_begin(sf, SEAM_REPLACE, 1, &roots, &leaves, NULL, &b.requests[k]));
  }
  return b;
}

void end_burst(burst *b) {
  const int64_t *leaf = b->leaves, from = next_rank();
  for (int k = 0; k < b->calls; k++) {
    assert_ok(seam_wait(&b->requests[k]));
    for (int64_t root = b->n - 1; root >= 0; root--)
      for (int c = 0; c < b->components; c++)
        if (*leaf++ != (k + root * b->components + c) * world_size + from)
          fail_msg("call %d brought a wrong value from root %ld", k, (long)root);
  }
  if (b->roots) munmap(b->roots, b->bytes);
  *b = (burst){0};
}

void settle(seam_sf *sf, int64_t n, int components) {
  burst b = map_arrays(n, 1, components);
  const seam_field roots = field_at(&b, b.roots), leaves = field_at(&b, b.leaves);
  for (int i = 0; i < 70; i++) assert_ok(seam_sf_bcast(sf, SEAM_REPLACE, 1, &roots, &leaves, NULL));
  end_burst(&b);
  MPI_Barrier(MPI_COMM_WORLD);
}
