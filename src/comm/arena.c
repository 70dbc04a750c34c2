/* The file is mapped in extents, each of which holds blocks of one size. An extent that falls idle
 * stays mapped, with its pages, until newer ones push it out. */
#include "comm/arena.h"

#include "base/list.h"
#include "base/sort.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
  LEAST_BLOCK = 512,
  LEAST_EXTENT = 64 << 10, /* a multiple of any page size */
  MOST_SHARED_EXTENT = 4 << 20,
  MOST_IDLE = 15 << 20, /* bytes of idle extents, own and others' together */
  /* The same while large extents keep being needed again, as by short-lived plans. Fresh shared
   * pages cost five times as much as the message that they carry. */
  MOST_IDLE_IN_DEMAND = 48 << 20,
  LARGE_EXTENT = 1 << 20,
  DEMAND_LASTS = 64, /* extents that fall idle */
  FILE_BITS = 48,
  BUCKETS = 64
};

typedef struct extent {
  arena *arena;
  const arena_file *file;
  uint64_t offset;
  size_t size, users;
  char *data;
  list in_table; /* or, once it is unmapped, among the unused offsets */
  list in_queue; /* among the idle ones, or those with room */
  /* Of this rank's own: */
  int reader;
  size_t block_size, fresh; /* no block from `fresh` on has been handed out */
  char *free_blocks;        /* linked through their first bytes */
} extent;

struct arena {
  arena_file *own;
  pthread_mutex_t lock;
  uint64_t end, limit;
  size_t idle_bytes;
  int demand; /* counts down from DEMAND_LASTS */
  list idle, table[BUCKETS], unused[BUCKETS];
  list with_room[BUCKETS];    /* by reader */
  size_t live_bytes[BUCKETS]; /* likewise */
};

#ifdef __linux__
static void *map_again(void *page, size_t bytes) { return mremap(page, 0, bytes, MREMAP_MAYMOVE); }
static void drop_pages(void *data, size_t bytes) { madvise(data, bytes, MADV_REMOVE); }
static int create_file(void) { return memfd_create("seam", MFD_CLOEXEC); }
#else
static void *map_again(void *page, size_t bytes) { return (void)page, (void)bytes, MAP_FAILED; }
static void drop_pages(void *data, size_t bytes) { (void)data, (void)bytes; }
static int create_file(void) { return errno = ENOSYS, -1; }
#endif

/* Without a descriptor, a file can only be mapped onwards from a page that is mapped already. So
 * this goes to the offset in steps, which are short where address space is. */
static char *map_range(const arena_file *file, uint64_t offset, size_t bytes) {
  char *page = file->first_page;
  for (size_t step = 32 << 20;;) {
    const size_t skipped = LESSER(offset, step);
    char *all = map_again(page, skipped + (skipped == offset ? bytes : 1));
    if (all == MAP_FAILED && step > LEAST_EXTENT) {
      step /= 2;
      continue;
    }
    if (all == MAP_FAILED)
      error_describe("cannot map %zu bytes of shared memory: %s", bytes, strerror(errno));
    if (page != file->first_page) munmap(page, 1);
    if (all == MAP_FAILED) return NULL;
    if (skipped) munmap(all, skipped);
    page = all + skipped;
    if ((offset -= skipped) == 0) return page;
  }
}

/* The page is mapped as all later ones will be, in case that is not allowed here. */
seam_status arena_file_open(arena_file *file, int descriptor) {
  char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (page == MAP_FAILED)
    return FAIL(SEAM_ERR_UNAVAILABLE, "cannot map shared memory: %s", strerror(errno));
  file->first_page = map_range(&(arena_file){page}, 0, 1);
  munmap(page, 1);
  return file->first_page ? SEAM_OK : SEAM_ERR_UNAVAILABLE;
}

void arena_file_close(arena_file *file) {
  if (file->first_page) munmap(file->first_page, 1);
}

seam_status arena_create(arena **made, arena_file *file, int *descriptor) {
  TRY(ALLOCATE_ZEROED(*made, 1));
  arena *a = *made;
  a->own = file;
  pthread_mutex_init(&a->lock, NULL);
  /* Only the pages that are touched take memory. Passing the limit would raise a fatal signal. */
  struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  a->limit = LESSER((uint64_t)1 << FILE_BITS, (uint64_t)limit.rlim_cur);
  a->end = LEAST_EXTENT;
  if (a->limit < 8 * LEAST_EXTENT)
    return FAIL(SEAM_ERR_UNAVAILABLE, "the file size limit (ulimit -f) leaves no shared memory");
  if ((*descriptor = create_file()) < 0 || ftruncate(*descriptor, (off_t)a->limit) != 0)
    return FAIL(SEAM_ERR_UNAVAILABLE, "cannot create shared memory: %s", strerror(errno));
  return arena_file_open(a->own, *descriptor);
}

static void free_extents(list *l) {
  for (list *node = NULL; (node = list_first(l));) {
    extent *e = ITEM_OF(node, extent, in_table);
    list_remove(node);
    if (e->data) munmap(e->data, e->size);
    free(e);
  }
}

void arena_destroy(arena *a) {
  if (!a) return;
  for (int i = 0; i < BUCKETS; i++) {
    free_extents(&a->table[i]);
    free_extents(&a->unused[i]);
  }
  pthread_mutex_destroy(&a->lock);
  free(a);
}

static size_t bucket_of(uint64_t key) { return scramble(key) % BUCKETS; }

// NOLINTBEGIN(bugprone-macro-parentheses): `e` is declared
#define FOR_EACH_EXTENT(e, l, member)                                                              \
  for (extent *e = ITEM_OF(list_first(l) ? (l)->next : (l), extent, member); &e->member != (l);    \
       e = ITEM_OF(e->member.next, extent, member))
// NOLINTEND(bugprone-macro-parentheses)

static void unmap(arena *a, extent *e) {
  list_remove(&e->in_table);
  if (e->file == a->own) drop_pages(e->data, e->size);
  munmap(e->data, e->size);
  e->data = NULL;
  if (e->file == a->own)
    list_append(&a->unused[bucket_of(e->size)], &e->in_table);
  else
    free(e);
}

static extent *wake(arena *a, extent *e) {
  list_remove(&e->in_queue);
  a->idle_bytes -= e->size;
  return e;
}

static void retire(arena *a, extent *e) {
  list_remove(&e->in_queue);
  a->demand -= a->demand > 0;
  const size_t most = a->demand > 0 ? MOST_IDLE_IN_DEMAND : MOST_IDLE;
  if (e->size > most) {
    unmap(a, e);
  } else {
    list_append(&a->idle, &e->in_queue);
    a->idle_bytes += e->size;
  }
  while (a->idle_bytes > most) unmap(a, wake(a, ITEM_OF(list_first(&a->idle), extent, in_queue)));
}

static seam_status map_extent(arena *a, extent *e) {
  if (!(e->data = map_range(e->file, e->offset, e->size))) return SEAM_ERR_MEMORY;
  list_remove(&e->in_table);
  list_append(&a->table[bucket_of(e->offset + (uintptr_t)e->file)], &e->in_table);
  return SEAM_OK;
}

/* An idle one, one at an offset that was used before, or one at the end of the file. */
static seam_status take_extent(arena *a, size_t size, extent **taken) {
  FOR_EACH_EXTENT(e, &a->idle, in_queue) {
    if (e->file != a->own || e->size != size) continue;
    if (size >= LARGE_EXTENT && a->demand > 0) a->demand = DEMAND_LASTS;
    *taken = wake(a, e);
    return SEAM_OK;
  }
  list *unused = &a->unused[bucket_of(size)];
  FOR_EACH_EXTENT(e, unused, in_table) {
    if (e->size != size) continue;
    if (size >= LARGE_EXTENT) a->demand = DEMAND_LASTS;
    return map_extent(a, *taken = e);
  }
  if (a->end + size > (uint64_t)1 << FILE_BITS)
    return FAIL(SEAM_ERR_MEMORY, "out of memory: %zu bytes of shared memory", size);
  if (a->end + size > a->limit)
    return FAIL(SEAM_ERR_UNAVAILABLE, "shared memory would pass the file size limit (ulimit -f); "
                                      "raise it, or use transport=mpi");
  TRY(ALLOCATE(*taken, 1));
  **taken = (extent){a, a->own, a->end, .size = size};
  a->end += round_up(size, LEAST_EXTENT);
  list_append(unused, &(*taken)->in_table);
  return map_extent(a, *taken);
}

/* Few sizes, so that freed memory fits later needs: four to each doubling, or one for small blocks.
 */
static size_t block_size_for(size_t bytes) {
  size_t size = LEAST_BLOCK;
  while (size < bytes && size < (size_t)1 << FILE_BITS) size *= 2;
  return size < 8 * LEAST_EXTENT ? size : round_up(bytes, size / 8);
}

/* Extents grow with what a reader holds, which bounds the number of mappings. */
static seam_status find_room(arena *a, int reader, size_t block_size, extent **found) {
  const size_t bucket = (size_t)reader % BUCKETS;
  FOR_EACH_EXTENT(e, &a->with_room[bucket], in_queue) {
    *found = e;
    if (e->reader == reader && e->block_size == block_size) return SEAM_OK;
  }
  size_t size = GREATER(block_size, LEAST_EXTENT);
  while (2 * size <= LESSER(a->live_bytes[bucket] / 8, MOST_SHARED_EXTENT)) size *= 2;
  TRY(take_extent(a, size, found));
  extent *e = *found;
  e->reader = reader;
  e->block_size = block_size;
  e->fresh = 0;
  e->free_blocks = NULL;
  list_append(&a->with_room[bucket], &e->in_queue);
  return SEAM_OK;
}

static seam_status take_block(arena *a, int reader, size_t size, shared_block *block) {
  extent *e = NULL;
  TRY(find_room(a, reader, size, &e));
  *block = (shared_block){e->free_blocks ? e->free_blocks : e->data + e->fresh, size, e};
  if (e->free_blocks)
    memcpy(&e->free_blocks, block->data, sizeof e->free_blocks);
  else
    e->fresh += size;
  if (!e->free_blocks && e->fresh == e->size) list_remove(&e->in_queue);
  e->users++;
  a->live_bytes[(size_t)reader % BUCKETS] += size;
  return SEAM_OK;
}

seam_status arena_allocate(arena *a, int reader, size_t bytes, shared_block *block) {
  pthread_mutex_lock(&a->lock);
  const seam_status status = take_block(a, reader, block_size_for(bytes), block);
  pthread_mutex_unlock(&a->lock);
  return status;
}

shared_address shared_address_of(const shared_block *block) {
  const extent *e = block->extent;
  return (shared_address){e->offset, e->size, (uint64_t)(block->data - e->data)};
}

shared_address shared_address_of_range(uint64_t offset, size_t bytes) {
  const uint64_t position = offset % LEAST_EXTENT;
  return (shared_address){offset - position, round_up(position + bytes, LEAST_EXTENT), position};
}

static seam_status find_extent(arena *a, const arena_file *file, shared_address at,
                               extent **found) {
  FOR_EACH_EXTENT(e, &a->table[bucket_of(at.extent_offset + (uintptr_t)file)], in_table) {
    if (e->file != file || e->offset != at.extent_offset || e->size != at.extent_size) continue;
    *found = e->users ? e : wake(a, e);
    return SEAM_OK;
  }
  TRY(ALLOCATE(*found, 1));
  **found = (extent){a, file, at.extent_offset, .size = at.extent_size};
  const seam_status status = map_extent(a, *found);
  if (status != SEAM_OK) free(*found);
  return status;
}

seam_status arena_map(arena *a, const arena_file *file, shared_address address,
                      shared_block *block) {
  extent *e = NULL;
  pthread_mutex_lock(&a->lock);
  const seam_status status = find_extent(a, file, address, &e);
  if (status == SEAM_OK) {
    e->users++;
    *block = (shared_block){e->data + address.position, 0, e};
  }
  pthread_mutex_unlock(&a->lock);
  return status;
}

static void give_block(arena *a, extent *e, const shared_block *block) {
  const size_t bucket = (size_t)e->reader % BUCKETS;
  a->live_bytes[bucket] -= block->size;
  if (e->users == 0) return;
  if (block->size >= LEAST_EXTENT) drop_pages(block->data, block->size);
  memcpy(block->data, &e->free_blocks, sizeof e->free_blocks);
  e->free_blocks = block->data;
  if (!is_listed(&e->in_queue)) list_append(&a->with_room[bucket], &e->in_queue);
}

void shared_end_demand(const shared_block *block) {
  arena *a = block->extent->arena;
  pthread_mutex_lock(&a->lock);
  a->demand = 0;
  pthread_mutex_unlock(&a->lock);
}

void shared_release(shared_block *block) {
  extent *e = block->extent;
  if (!e) return;
  arena *a = e->arena;
  pthread_mutex_lock(&a->lock);
  e->users--;
  if (block->size) give_block(a, e, block);
  if (e->users == 0) retire(a, e);
  pthread_mutex_unlock(&a->lock);
  *block = (shared_block){0};
}
