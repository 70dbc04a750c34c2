/* The candidates that a plan's options ask for. */
#ifndef SEAM_TUNE_CANDIDATES_H
#define SEAM_TUNE_CANDIDATES_H

#include "comm/team.h"
#include "tune/standings.h"

/* Local, and equal on all ranks. Those that cannot run are listed too, with the reason. */
void candidates_list(const team *t, const options *o, standings *s);

/* Writes the options that force a transport, or a variant of it. */
void candidate_spell(transport_id id, int64_t variant, char *text, size_t size);

/* Whether a device transport is among those that can run. */
bool candidates_need_device(const standings *s);

/* Says on standard error why named candidates cannot run, unless `mentioned` has their bit. */
void candidates_mention_unusable(const team *t, const options *o, const standings *s,
                                 uint32_t *mentioned);

/* The failure when no candidate can run. */
seam_status candidates_refuse(const standings *s);

#endif
