/* A trial in device memory: whole exchanges on arrays of the tuner's own. Transports differ there
 * in how they pack and in what they overlap, so the messages alone would not tell. */
#ifndef SEAM_TUNE_REHEARSAL_H
#define SEAM_TUNE_REHEARSAL_H

#include "tune/trial.h"

/* Local. Free it also on failure. */
seam_status rehearsal_create(const team *t, const traffic *what, rehearsal **made);
void rehearsal_free(rehearsal *r);

/* As trial_run and trial_verify, but they leave the channel open. Both wait for the device. */
seam_status rehearsal_run(rehearsal *r, channel *c, int64_t times);
seam_status rehearsal_verify(rehearsal *r, channel *c);

#endif
