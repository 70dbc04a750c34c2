/* Works on a device go through the host: down as the call begins, and up as it ends. */
#ifndef SEAM_COLLECTIVE_STAGING_H
#define SEAM_COLLECTIVE_STAGING_H

#include "collective/works.h"
#include "device/device.h"

typedef struct {
  device *device; /* NULL if the call has no work there */
  void *stream;
  buffer memory; /* where each work's output goes, then the arrays */
} device_staging;

/* Checks that the arrays are where they are said to be, and points the works on the device at
 * copies. Waits for the stream if there are any. `d` may be NULL. */
seam_status staging_download(device_staging *s, work_list *list, const team *t, device *d,
                             const collective_arguments *a);
seam_status staging_upload(const device_staging *s, const work_list *list, const team *t);

#endif
