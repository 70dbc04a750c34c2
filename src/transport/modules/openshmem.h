/* What Seam needs of OpenSHMEM. Its constants differ between libraries, so this part is compiled
 * against the site's shmem.h, as a module whose symbols resolve to the program's own OpenSHMEM. */
#ifndef SEAM_TRANSPORT_MODULES_OPENSHMEM_H
#define SEAM_TRANSPORT_MODULES_OPENSHMEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  int (*my_pe)(void), (*n_pes)(void);
  void *(*align)(size_t alignment, size_t bytes);
  void (*free)(void *memory);
  void (*put_nbi)(void *to, const void *from, size_t bytes, int pe);
  void (*fence)(void), (*quiet)(void);
  void (*set)(uint64_t *flag, uint64_t value, int pe);
  bool (*equals)(uint64_t *flag, uint64_t value);
  /* NULL before OpenSHMEM 1.5. */
  void (*put_signal)(void *to, const void *from, size_t bytes, uint64_t *flag, uint64_t value,
                     int pe);
} openshmem_module;

#endif
