/* What the drivers share: each rank's own random numbers and delays, and ending the run. */
#ifndef SEAM_TEST_DRIVERS_H
#define SEAM_TEST_DRIVERS_H

#include "comm/team.h"

#define MUST(call) expect((call) == SEAM_OK, #call)

void expect(bool holds, const char *what);
uint64_t draw(uint64_t bound);
void dawdle(void);

/* Visits each of an array's first words, and ever fewer of the rest. */
static inline size_t after(size_t word) { return word + 1 + word / 8; }

/* Each runs on all ranks. */
typedef void driver(team *t, uint64_t rounds);
driver drive_shm, drive_one_sided, drive_node, drive_collectives;

#endif
