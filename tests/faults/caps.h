/* Lowers this process's resource limits for a while. */
#ifndef SEAM_TEST_CAPS_H
#define SEAM_TEST_CAPS_H

#include <stdint.h>

/* As `ulimit -f`, `-v`, `-n` and `-t`. All but the first count from what is in use now. */
void cap_file_size(int64_t bytes);
void cap_address_space(int64_t more_bytes);
void cap_descriptors(int more);
void cap_processor_time(int more_seconds);

void lift_caps(void);

#endif
