/* Compiled kernels, kept between runs in the user's cache folder. Nothing here can fail: an entry
 * that is missing, damaged or cannot be written only costs a compilation. */
#ifndef SEAM_DEVICE_CACHE_H
#define SEAM_DEVICE_CACHE_H

#include <stddef.h>

typedef struct {
  char *bytes; /* to be freed; NULL for none */
  size_t size;
} binary;

/* The key is all that the code depends on: the device, the compiler, its options and the source. */
binary cache_read(const char *key);
void cache_write(const char *key, binary code);

#endif
