/* Many copies in one launch. m1 lists them, each as three words: the distances of its source and
 * its destination from m0, and its length in words. Each gets NUMBER(0) blocks. */
KERNEL {
  const uint64_t *move = (const uint64_t *)m1 + 3 * (BLOCK / NUMBER(0));
  const uint64_t *from = (const uint64_t *)(m0 + move[0]), count = move[2];
  uint64_t *to = (uint64_t *)(m0 + move[1]);
  for (uint64_t i = BLOCK % NUMBER(0) * BLOCK_THREADS + THREAD; i < count;
       i += NUMBER(0) * BLOCK_THREADS)
    to[i] = from[i];
}
