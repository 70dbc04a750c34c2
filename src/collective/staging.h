/* Works on a device that go through the host: down before the call opens, and up as it ends. */
#ifndef SEAM_COLLECTIVE_STAGING_H
#define SEAM_COLLECTIVE_STAGING_H

#include "collective/works.h"

typedef struct {
  device *device; /* NULL if the call has no work there */
  device_stream stream;
  void *event;    /* orders a kernel that runs beside that stream */
  bool mixed;     /* it also has works on the host */
  buffer given;   /* the seam_work of each bound work */
  scratch copies; /* of the arrays */
} device_staging;

/* Checks that the arrays are where they are said to be. `d` may be NULL. */
seam_status staging_check(device_staging *s, const work_list *list, const team *t, device *d,
                          const collective_arguments *a);

/* Waits for `stream`, and points the works on the device at copies. */
seam_status staging_download(device_staging *s, work_list *list, const team *t, void *stream);
seam_status staging_upload(const device_staging *s, const work_list *list, const team *t);

#endif
