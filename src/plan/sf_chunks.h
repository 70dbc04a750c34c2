/* Loops that load several items before they store any. A load may have to wait for the addresses of
 * earlier stores, which slows a plain loop that counts or sorts. */
#ifndef SEAM_PLAN_SF_CHUNKS_H
#define SEAM_PLAN_SF_CHUNKS_H

enum { CHUNK = 8 };

/* Calls body(i, width, ...) on the items from `first` to `end`: in chunks, and the rest singly. */
#define IN_CHUNKS(body, first, end, ...)                                                           \
  do {                                                                                             \
    size_t at_ = (first);                                                                          \
    for (; at_ + CHUNK <= (end); at_ += CHUNK) body(at_, CHUNK, __VA_ARGS__);                      \
    for (; at_ < (end); at_++) body(at_, 1, __VA_ARGS__);                                          \
  } while (0)
#define FOR_CHUNK(j, width) _Pragma("GCC unroll 8") for (size_t j = 0; (j) < (width); (j)++)

#endif
