/* Included first, to take an ordering out of the protocols and so show that the check can fail. */
#include <stdatomic.h>

#ifdef WITHOUT_ACQUIRE
#define memory_order_acquire memory_order_relaxed
#endif
#ifdef WITHOUT_RELEASE
#define memory_order_release memory_order_relaxed
#endif
