/* A fold map as a device reads it; the host and the kernel both include this.
 *
 * A slice is up to 32 groups of one shape, one to a thread. Its indices count from two bases and
 * form a pattern, which equal slices share, so a regular mesh needs next to no indices. A pattern
 * is a header and then a column for each source and entry. A column is a word to add, and then the
 * offset of each group, in 16 bits if the slice is compact. */
#ifndef SEAM_DEVICE_SLICE_H
#define SEAM_DEVICE_SLICE_H

enum { SLICE_GROUPS = 32 };

/* Besides the fold modes: a root's terms in a fetch-and-op. The sources are the first term's
 * index, and then for each term whether it opens a rank. */
enum { FOLD_SCAN = 4 };

typedef struct __attribute__((aligned(16))) {
  uint32_t pattern; /* in words */
  uint32_t source_base, entry_base;
  uint32_t shape; /* a byte each, from the lowest: groups, compact, mode, copies */
} slice;

/* `copies` is the number of entries if that is all there is to fold, and is small; else 0. */
enum { SHAPE_COMPACT = 8, SHAPE_MODE = 16, SHAPE_COPIES = 24 };

/* The words of a pattern's header. Messages lie one after another, and each holds field after
 * field: the last three are the entries before this slice's message and in it, and its peer. */
enum { HEAD_SOURCES, HEAD_ENTRIES, HEAD_DIVISOR, HEAD_BEFORE, HEAD_MESSAGE, HEAD_PEER, HEAD_WORDS };

/* The kernel's numbers. Each of the two arrays has those from ARRAY_OFFSET on, in bytes. */
enum { ARRAY_OFFSET, ARRAY_STEP, ARRAY_PLANE, ARRAY_STORAGE, ARRAY_NUMBERS };
enum {
  RUN_SOURCES = 0,
  RUN_ENTRIES = ARRAY_NUMBERS,
  RUN_OP = 2 * ARRAY_NUMBERS,
  RUN_SLICES, /* how many, and in the upper half the first */
  RUN_WIDTH,
  RUN_TEAM, /* threads that share a group's lanes */
  RUN_PLANES,
  RUN_MESSAGES, /* which array is the messages */
  RUN_ENTRY_BYTES,
  RUN_WIRE_OFFSET
};
enum { MESSAGES_NEITHER, MESSAGES_READ, MESSAGES_WRITTEN, MESSAGES_IN_SLOTS = 4 };

#endif
