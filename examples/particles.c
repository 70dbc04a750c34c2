/* Particles drift round a periodic line that is cut into one slab per rank, and migrate each step.
 *
 * Each particle is a leaf that hangs from the one root of the rank that it is bound for. A gather
 * then delivers them, and no rank needs to know beforehand who will send to it. */
#include "example.h"

enum { LENGTH = 1000, PARTICLES = 5000, STEPS = 6 };

typedef struct {
  int64_t id, place, speed;
} particle;

typedef struct {
  particle *at;
  int64_t count;
} swarm;

static int rank, size;

static particle at_step(int64_t id, int step) {
  const int64_t speed = id * 37 % LENGTH;
  return (particle){id, (id * id + step * speed) % LENGTH, speed};
}

static int owner_of(particle p) { return (int)(p.place * size / LENGTH); }

static seam_field records(particle *p) {
  return (seam_field){.data = p, .type = SEAM_OPAQUE, .size = sizeof *p};
}

/* The arrivals are ordered by the rank that they came from, so every run gives the same list. */
static void migrate(seam_ctx *ctx, swarm *s) {
  seam_remote *destinations = zeros(s->count, sizeof *destinations);
  for (int64_t i = 0; i < s->count; i++) destinations[i].rank = owner_of(s->at[i]);
  seam_sf *sf;
  check(seam_sf_create(ctx, 1, s->count, NULL, destinations, NULL, &sf));
  free(destinations);

  swarm arrived;
  check(seam_sf_degrees(sf, &arrived.count));
  arrived.at = zeros(arrived.count, sizeof *arrived.at);
  const seam_field from = records(s->at), to = records(arrived.at);
  check(seam_sf_gather(sf, 1, &from, &to, NULL));
  check(seam_sf_destroy(&sf));
  free(s->at);
  *s = arrived;
}

/* This rank must hold each particle of its slab once, and no other. */
static int64_t count_wrong(const swarm *s, int step) {
  int64_t wrong = 0, *held = zeros(PARTICLES, sizeof *held);
  for (const particle *p = s->at; p < s->at + s->count; p++) {
    held[p->id]++;
    wrong += p->place != at_step(p->id, step).place;
  }
  for (int64_t id = 0; id < PARTICLES; id++)
    wrong += held[id] != (owner_of(at_step(id, step)) == rank);
  free(held);
  return wrong;
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  seam_ctx *ctx;
  check(seam_ctx_create(MPI_COMM_WORLD, NULL, &ctx));

  /* Rank 0 starts with all of them. */
  swarm s = {zeros(PARTICLES, sizeof *s.at), rank == 0 ? PARTICLES : 0};
  for (int64_t id = 0; id < s.count; id++) s.at[id] = at_step(id, 0);
  int64_t wrong = 0;
  for (int step = 1; step <= STEPS; step++) {
    for (particle *p = s.at; p < s.at + s.count; p++) p->place = (p->place + p->speed) % LENGTH;
    migrate(ctx, &s);
    wrong += count_wrong(&s, step);
  }
  const int status = report("particle migration", wrong);

  free(s.at);
  check(seam_ctx_destroy(&ctx));
  MPI_Finalize();
  return status;
}
