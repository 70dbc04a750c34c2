/* The program's malloc. It passes every call on, and keeps a table of the blocks libseam holds. */
#include "watch.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif
void *REAL(malloc)(size_t);
void *REAL(calloc)(size_t, size_t);
void *REAL(realloc)(void *, size_t);
void REAL(free)(void *);

/* The loader allocates before the sanitizers are ready. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

typedef struct block {
  struct block *next;
  uintptr_t address;
  size_t bytes;
} block;

enum { BUCKETS = 65521 };

static uintptr_t code_start, code_end;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *buckets[BUCKETS];
static memory_use use;
static int64_t doomed_call = -1;

static int find_code(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)size, (void)unused;
  if (!strstr(library->dlpi_name, "/libseam.so")) return 0;
  for (int i = 0; i < library->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    code_start = library->dlpi_addr + segment->p_vaddr;
    code_end = code_start + segment->p_memsz;
  }
  return 1;
}

void watch_allocations(void) {
  if (!dl_iterate_phdr(find_code, NULL)) abort();
}

EARLY bool is_seam_code(const void *address) {
  return code_start <= (uintptr_t)address && (uintptr_t)address < code_end;
}

memory_use seam_memory(void) {
  memory_use now = use;
  use.peak_bytes = use.bytes;
  return now;
}

void fail_allocation_after(int64_t count) { doomed_call = use.calls + count; }

bool allocation_failed(void) {
  bool failed = doomed_call >= 0 && use.calls > doomed_call;
  doomed_call = -1;
  return failed;
}

static bool next_call_fails(void) {
  pthread_mutex_lock(&lock);
  bool fails = use.calls++ == doomed_call;
  pthread_mutex_unlock(&lock);
  return fails;
}

static void *remember(void *memory, size_t bytes) {
  if (!memory) return NULL;
  block *b = REAL(malloc)(sizeof *b), **bucket = &buckets[(uintptr_t)memory % BUCKETS];
  pthread_mutex_lock(&lock);
  *b = (block){*bucket, (uintptr_t)memory, bytes};
  *bucket = b;
  use.blocks++;
  use.bytes += (int64_t)bytes;
  if (use.bytes > use.peak_bytes) use.peak_bytes = use.bytes;
  pthread_mutex_unlock(&lock);
  return memory;
}

/* Returns the block's size, or 0 if it is not Seam's. */
static size_t forget(void *memory) {
  pthread_mutex_lock(&lock);
  block **link = &buckets[(uintptr_t)memory % BUCKETS];
  while (*link && (*link)->address != (uintptr_t)memory) link = &(*link)->next;
  block *b = *link;
  size_t bytes = b ? b->bytes : 0;
  if (b) {
    *link = b->next;
    use.blocks--;
    use.bytes -= (int64_t)bytes;
  }
  pthread_mutex_unlock(&lock);
  REAL(free)(b);
  return bytes;
}

EARLY void *malloc(size_t size) {
  if (!is_seam_code(__builtin_return_address(0))) return REAL(malloc)(size);
  return next_call_fails() ? NULL : remember(REAL(malloc)(size), size);
}

EARLY void *calloc(size_t nmemb, size_t size) {
  if (!is_seam_code(__builtin_return_address(0))) return REAL(calloc)(nmemb, size);
  return next_call_fails() ? NULL : remember(REAL(calloc)(nmemb, size), nmemb * size);
}

EARLY void *realloc(void *ptr, size_t size) {
  if (!is_seam_code(__builtin_return_address(0))) return REAL(realloc)(ptr, size);
  if (next_call_fails()) return NULL;
  size_t old_size = forget(ptr);
  void *moved = REAL(realloc)(ptr, size);
  if (!moved && size > 0) remember(ptr, old_size);
  return remember(moved, size);
}

EARLY void free(void *ptr) {
  if (code_end && ptr) forget(ptr);
  REAL(free)(ptr);
}
