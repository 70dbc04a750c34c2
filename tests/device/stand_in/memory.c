/* Device memory, pinned memory and IPC. A device address is the host's plus a tag that no mapping
 * has, so distances between addresses hold in kernels. */
#include "driver.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define TAG ((uintptr_t)1 << 56)

enum { PAGE = 4096, ALREADY_MAPPED = 208, NO_PEER_ACCESS = 217 };

typedef struct {
  int process, file;
  size_t bytes;
} export;

typedef struct block {
  struct block *next;
  char *address, *contents;
  size_t bytes;
  memory_kind kind;
  int device;
  bool paged;
  unsigned flags;  /* HIP's */
  uint64_t *stale; /* the first value of each word */
  export export;   /* of a shared block, whose file has a last page that counts its importers */
} block;

static block *blocks;

static block *block_at(const void *address) {
  block *b = blocks;
  while (b && (uintptr_t)address - (uintptr_t)b->address >= b->bytes) b = b->next;
  return b;
}

memory_kind stand_in_examine(const void *address, int *device) {
  const block *b = block_at(address);
  if (b) *device = b->device;
  return b ? b->kind : UNKNOWN_MEMORY;
}

char *stand_in_reach(const void *address, size_t bytes, memory_kind kind) {
  const block *b = block_at(address);
  const size_t at = b ? (size_t)((const char *)address - b->address) : 0;
  return b && b->kind == kind && at + bytes <= b->bytes ? b->contents + at : NULL;
}

static void *add_block(block made) {
  block *b = malloc(sizeof *b);
  *b = made;
  b->address = b->contents + (b->kind == DEVICE_MEMORY ? TAG : 0);
  b->device = stand_in_state.current;
  b->next = blocks;
  blocks = b;
  stand_in_state.alive++;
  return b->address;
}

static char *map(void *at, size_t bytes, int flags, int file) {
  char *pages = mmap(at, bytes + PAGE, PROT_READ | PROT_WRITE, flags, file, 0);
  RULE(pages != MAP_FAILED, "there is memory to map");
  return pages;
}

static int allocate(void **address, size_t bytes, memory_kind kind) {
  NEED_SAFETY();
  NEED(bytes > 0, INVALID_VALUE);
  NEED(bytes < (size_t)1 << 36, GPU_OUT_OF_MEMORY);
  const bool paged = bytes % IPC_ALIGNMENT == 0;
  char *contents = paged ? map(NULL, bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1) : malloc(bytes);
  *address = add_block((block){
      .contents = memset(contents, 0xcd, bytes), .bytes = bytes, .kind = kind, .paged = paged});
  stand_in.allocations++;
  stand_in.held_bytes += (int64_t)bytes;
  return 0;
}

static atomic_int *importers(const block *b) { return (void *)(b->contents + b->bytes); }

static bool is_imported(const block *b) {
  return b->export.process && b->export.process != getpid();
}

/* Queued work that still uses the block finds it spoiled. */
static int drop_block(void *address, memory_kind kind, bool imported) {
  NEED_SAFETY();
  block *b = block_at(address), **link = &blocks;
  NEED(b && b->address == address && b->kind == kind && b->device == stand_in_state.current &&
           is_imported(b) == imported,
       INVALID_VALUE);
  if (imported) {
    --*importers(b);
  } else if (b->export.process) {
    RULE(*importers(b) == 0, "memory is freed only once no other process maps it");
    close(b->export.file);
  }
  if (!imported) stand_in.held_bytes -= (int64_t)b->bytes;
  stand_in.risky_frees += stand_in_has_outward_work();
  while (*link != b) link = &(*link)->next;
  *link = b->next;
  if (b->paged) {
    munmap(b->contents, b->bytes + PAGE);
  } else {
    explicit_bzero(b->contents, b->bytes);
    free(b->contents);
  }
  free(b->stale);
  free(b);
  return stand_in_state.alive--, 0;
}

int stand_in_allocate(void **at, size_t bytes) { return allocate(at, bytes, DEVICE_MEMORY); }
int stand_in_release(void *at) { return drop_block(at, DEVICE_MEMORY, false); }
int stand_in_release_pinned(void *at) { return drop_block(at, PINNED_MEMORY, false); }
int stand_in_close_handle(void *at) { return drop_block(at, DEVICE_MEMORY, true); }

int stand_in_allocate_pinned(void **at, size_t bytes, unsigned flags) {
  return flags ? INVALID_VALUE : allocate(at, bytes, PINNED_MEMORY);
}

int hipExtMallocWithFlags(void **at, size_t bytes, unsigned flags) {
  NEED(flags == HIP_FINE_GRAINED || flags == HIP_UNCACHED, INVALID_VALUE);
  const int error = stand_in_allocate(at, bytes);
  if (!error) blocks->flags = flags;
  return error;
}

int hipPointerGetAttributes(hip_pointer *facts, const void *pointer) {
  const block *b = block_at(pointer);
  *facts = b ? (hip_pointer){.type = (int)b->kind, .device = b->device, .flags = b->flags}
             : (hip_pointer){.device = -2};
  return 0;
}

bool stand_in_in_use(int device) {
  const block *b = blocks;
  while (b && b->device != device) b = b->next;
  return b;
}

/* Counters and flags have no high bits, and are left to work. */
void stand_in_keep_stale_lines(void) {
  for (block *b = blocks; b; b = b->next) {
    if (!b->export.process || is_imported(b)) continue;
    if (!b->stale) b->stale = calloc(1, b->bytes);
    uint64_t *words = (void *)b->contents;
    for (size_t i = 0; i < b->bytes / sizeof *words; i++)
      if (b->stale[i])
        words[i] = b->stale[i];
      else if (words[i] >> 48)
        b->stale[i] = words[i];
  }
}

/* The real thing shares whole multiples of IPC_ALIGNMENT, and so exposes the neighbours of a
 * smaller block. */
int stand_in_get_handle(ipc_handle *handle, void *address) {
  NEED_SAFETY();
  block *b = block_at(address);
  NEED(b && b->address == address && b->kind == DEVICE_MEMORY && b->paged && !is_imported(b),
       INVALID_VALUE);
  RULE(!stand_in_state.is_hip || b->flags == HIP_UNCACHED,
       "on AMD's GPUs, memory that running kernels share is uncached");
  if (!b->export.process) {
    b->export = (export){getpid(), memfd_create("stand-in", MFD_CLOEXEC), b->bytes};
    RULE(write(b->export.file, b->contents, b->bytes + PAGE) > 0, "there is memory to share");
    map(b->contents, b->bytes, MAP_SHARED | MAP_FIXED, b->export.file);
  }
  *handle = (ipc_handle){{0}};
  memcpy(handle, &b->export, sizeof b->export);
  return 0;
}

int stand_in_open_handle(void **address, ipc_handle handle, unsigned flags) {
  NEED_SAFETY();
  NEED(!stand_in.refuses_ipc, NO_PEER_ACCESS);
  export e;
  memcpy(&e, &handle, sizeof e);
  NEED(flags == CUDA_LAZY_PEER_ACCESS && e.process != getpid(), INVALID_VALUE);
  for (const block *b = blocks; b; b = b->next)
    NEED(memcmp(&b->export, &e, sizeof e) != 0, ALREADY_MAPPED);
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", e.process, e.file);
  const int file = open(path, O_RDWR | O_CLOEXEC);
  NEED(file >= 0, INVALID_HANDLE);
  *address = add_block((block){.contents = map(NULL, e.bytes, MAP_SHARED, file),
                               .bytes = e.bytes,
                               .kind = DEVICE_MEMORY,
                               .paged = true,
                               .export = e});
  ++*importers(blocks);
  return close(file);
}

typedef struct {
  char *to;
  const char *from; /* NULL to fill with `value` */
  size_t bytes;
  int value;
} copy;

static void run_copy(const void *argument) {
  const copy *c = argument;
  c->from ? memcpy(c->to, c->from, c->bytes) : memset(c->to, c->value, c->bytes);
}

/* The real thing takes pageable memory too, but then blocks. */
static int queue_copy(void *to, void *from, size_t bytes, void *stream, bool to_host) {
  const copy c = {stand_in_reach(to, bytes, to_host ? PINNED_MEMORY : DEVICE_MEMORY),
                  stand_in_reach(from, bytes, to_host ? DEVICE_MEMORY : PINNED_MEMORY), bytes, 0};
  NEED(c.to && c.from, INVALID_VALUE);
  stand_in.copied_bytes += (int64_t)bytes;
  return stand_in_enqueue(stream, run_copy, &c, sizeof c, false);
}

int stand_in_upload(void *to, void *from, size_t bytes, void *stream) {
  return queue_copy(to, from, bytes, stream, false);
}

int stand_in_download(void *to, void *from, size_t bytes, void *stream) {
  return queue_copy(to, from, bytes, stream, true);
}

int stand_in_fill(void *to, unsigned char value, size_t bytes, void *stream) {
  const copy c = {stand_in_reach(to, bytes, DEVICE_MEMORY), NULL, bytes, value};
  return c.to ? stand_in_enqueue(stream, run_copy, &c, sizeof c, false) : INVALID_VALUE;
}
