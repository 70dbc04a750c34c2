/* The text that devices compile, in the dialect of prelude.inc, and the programs made from it. */
#ifndef SEAM_DEVICE_PROGRAM_H
#define SEAM_DEVICE_PROGRAM_H

#include "device/device.h"

/* The .inc files of these names, with what they include, as the build embeds them. */
extern const char prelude_text[], fold_text[], sum_text[], collective_text[], dot_text[],
    moves_text[], slots_text[], slot_steps_text[], heartbeat_text[];

/* Each compiles a kernel, or takes it from the cache, on first use. Seam's own kernels also see its
 * types and operations; a NULL text there stands for lack of memory. */
seam_status device_program(device *d, const char *source, void **handle);
seam_status device_own_program(device *d, const char *text, void **handle);

void device_discard_programs(device *d);

/* These return memory to free, or NULL if there is none. */
__attribute__((format(printf, 1, 2))) char *source_format(const char *format, ...);
char *source_with_constants(const char *text);
char *source_with_prelude(const device *d, const char *source);

/* For the back ends: describes a failure by the compiler's log. */
seam_status device_compile_failure(int error, const char *log);

#endif
