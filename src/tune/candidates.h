/* The candidates that a plan's options ask for. */
#ifndef SEAM_TUNE_CANDIDATES_H
#define SEAM_TUNE_CANDIDATES_H

#include "comm/team.h"
#include "transport/cost.h"
#include "tune/timings.h"

/* Collective, and equal on all ranks. Those that cannot run are listed too, with the reason. */
void candidates_list(const team *t, const options *o, const traffic_counts *counts, timings *s);

/* Writes the options that force a transport, or a variant of it. */
void candidate_spell(transport_id id, int64_t variant, char *text, size_t size);

/* What serves the split calls if the choice cannot: shm, unless the options rule it out, or mpi. */
transport_id candidates_links(const team *t, const options *o);

/* Whether a device transport is among those that can run. */
bool candidates_need_device(const timings *s);

/* Says on standard error why named candidates cannot run, unless `mentioned` has their bit. */
void candidates_mention_unusable(const team *t, const options *o, const timings *s,
                                 uint32_t *mentioned);

/* The failure when no candidate can run. */
seam_status candidates_refuse(const timings *s);

#endif
