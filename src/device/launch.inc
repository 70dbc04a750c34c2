/* What the fold kernels share: their parameters, and how a block finds its field. */
#include "device/slice.h"

#ifdef MEMORY_IS_ADDRESS
#define FOLD_KERNEL SEAM_OPEN SEAM_BUFFERS, SEAM_CONSTANTS(fold_launch, launch, 4) SEAM_CLOSE
#define SOURCES_OF(field) m0
#define ENTRIES_OF(field) m0
#else
#define FIELD_BUFFERS(i, s, e) SEAM_BUFFER(sources##i, s), SEAM_BUFFER(entries##i, e)
#define FOLD_KERNEL                                                                                \
  SEAM_OPEN SEAM_BUFFERS, FIELD_BUFFERS(0, 4, 5), FIELD_BUFFERS(1, 6, 7), FIELD_BUFFERS(2, 8, 9),  \
      FIELD_BUFFERS(3, 10, 11), FIELD_BUFFERS(4, 12, 13), FIELD_BUFFERS(5, 14, 15),                \
      FIELD_BUFFERS(6, 16, 17), FIELD_BUFFERS(7, 18, 19),                                          \
      SEAM_CONSTANTS(fold_launch, launch, 20) SEAM_CLOSE
#define ONE_OF(b, i)                                                                               \
  ((i) < 4 ? (i) < 2 ? (i) < 1 ? b##0 : b##1 : (i) < 3 ? b##2 : b##3                               \
           : (i) < 6 ? (i) < 5 ? b##4 : b##5 : (i) < 7 ? b##6 : b##7)
#define SOURCES_OF(field) ONE_OF(sources, field)
#define ENTRIES_OF(field) ONE_OF(entries, field)
#endif

/* Declares this block's `field`. */
#define FIND_FIELD(field)                                                                          \
  uint32_t field = 0;                                                                              \
  while (BLOCK >= launch.fields[field].end_block) field++
