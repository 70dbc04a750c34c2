/* A trial in device memory: whole exchanges on arrays of the tuner's own. Transports differ there
 * in how they pack and in what they overlap, so the messages alone would not tell. */
#ifndef SEAM_TUNE_DEVICE_TRIAL_H
#define SEAM_TUNE_DEVICE_TRIAL_H

#include "tune/trial.h"

/* Local. Free it also on failure. */
seam_status device_trial_create(const team *t, const traffic *what, device_trial **made);
void device_trial_free(device_trial *r);

/* As trial_run and trial_verify, but they leave the channel open. Both wait for the device. */
seam_status device_trial_run(device_trial *r, channel *c, int64_t times);
seam_status device_trial_verify(device_trial *r, channel *c);

#endif
