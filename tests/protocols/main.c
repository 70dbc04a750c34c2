/* protocols shm|one-sided|node|collectives ROUNDS: drives a protocol's own code with ranks as
 * threads.
 */
#include "drivers.h"
#include "machine.h"

#include "base/sort.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

static driver *drive;
static uint64_t rounds;

void expect(bool holds, const char *what) {
  if (holds) return;
  (void)fprintf(stderr, "rank %d: %s failed. %s\n", this_rank, what, error_text());
  _Exit(EXIT_FAILURE);
}

uint64_t draw(uint64_t bound) {
  static _Thread_local uint64_t draws;
  return scramble(++draws * RANKS + (uint64_t)this_rank) % bound;
}

void dawdle(void) {
  if (draw(16) == 0) sched_yield();
  for (volatile uint64_t spins = draw(4) ? 0 : draw(100); spins > 0; spins--) continue;
}

static void *run_rank(void *rank) {
  this_rank = *(int *)rank;
  drive(&(team){.rank = this_rank, .size = RANKS, .oversubscribed = true}, rounds);
  return NULL;
}

int main(int argc, char **argv) {
  expect(argc == 3, "reading the arguments");
  drive = strcmp(argv[1], "shm") == 0           ? drive_shm
          : strcmp(argv[1], "node") == 0        ? drive_node
          : strcmp(argv[1], "collectives") == 0 ? drive_collectives
                                                : drive_one_sided;
  if (drive == drive_node) ranks_per_node = 2;
  rounds = strtoull(argv[2], NULL, 10);
  pthread_t threads[RANKS];
  int ranks[RANKS];
  for (int i = 0; i < RANKS; i++) {
    ranks[i] = i;
    expect(pthread_create(&threads[i], NULL, run_rank, &ranks[i]) == 0, "starting a thread");
  }
  for (int i = 0; i < RANKS; i++) pthread_join(threads[i], NULL);
  printf("%" PRIu64 " rounds of %s were right\n", rounds, argv[1]);
  return 0;
}
