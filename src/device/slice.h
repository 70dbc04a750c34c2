/* A fold map and a launch as the fold kernels read them; the host and the kernels include this.
 *
 * A slice is up to 32 groups of one shape, one to a thread. Its indices count from two bases and
 * form a pattern, which equal slices share, so a regular mesh needs next to no indices. A pattern
 * is a header, a column for each source and entry, and a place for each column on a packed side. A
 * column is a word to add, and then the offset of each group, in 16 bits if the slice is compact.
 *
 * A side of a slice is either one of the user's arrays or packed: in the messages and the scratch,
 * each of which holds field after field. */
#ifndef SEAM_DEVICE_SLICE_H
#define SEAM_DEVICE_SLICE_H

enum { SLICE_GROUPS = 32 };

/* Besides the fold modes: a root's terms in a fetch-and-op. The sources are the first term's
 * index, and then for each term whether it opens a rank. */
enum { FOLD_SCAN = 4 };

typedef struct __attribute__((aligned(16))) {
  uint32_t pattern; /* in words */
  uint32_t source_base, entry_base;
  uint32_t shape; /* the number of groups in its lowest byte, and these: */
} slice;

enum {
  SHAPE_COMPACT = 1 << 8,
  SHAPE_PACKED_SOURCES = 1 << 9,
  SHAPE_PACKED_ENTRIES = 1 << 10,
  SHAPE_MODE_SHIFT = 16
};

enum { HEAD_SOURCES, HEAD_ENTRIES, HEAD_DIVISOR, HEAD_WORDS };

/* A message, by the entries before it and in it; or the scratch. */
typedef struct {
  uint32_t before, count;
  int32_t peer;
} packed_place;

enum { IN_SCRATCH = -1, PLACE_WORDS = 3 };

/* In bytes. For a packed side, `offset` is where the messages start. */
typedef struct {
  uint64_t offset, plane;
  uint32_t step, storage;
} array_layout;

typedef struct {
  array_layout sources, entries;
  uint32_t op, width, wire_offset;
  uint32_t lane_threads; /* threads that share a group's lanes */
  uint32_t end_block;    /* its blocks follow those of the field before */
} launch_field;

enum { FUSED_FIELDS = 8 };

/* The kernels' memory is the map, the scratch, the links of slots.h and their error word. Where
 * memory is no address, each field's sources and entries follow; elsewhere they lie at their
 * offsets from the map. */
enum { MEMORY_MAP, MEMORY_SCRATCH, MEMORY_LINKS, MEMORY_ERROR, MEMORY_FIELDS };

typedef struct {
  launch_field fields[FUSED_FIELDS];
  uint64_t scratch_offset, timeout;
  uint32_t first, count; /* of the slices, or of the tiles */
  uint32_t blocks;
  uint32_t entry_bytes;               /* of all fields in a message */
  uint32_t reads_slots, writes_slots; /* the messages that fit them are there */
  uint32_t signalled_links;           /* if not 0, the last block signals and awaits them all */
} fold_launch;

#endif
