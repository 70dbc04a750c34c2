/* Linux allows one process 65,530 mappings, and every rank would map parts of each shared file on
 * its node. So a file's maker maps its start once for all, and puts the address in its name. */
#include "shared_memory.h"

#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define VIEW_BYTES ((size_t)1 << 30)
enum { MOST_FILES = 1024 };
static int shared_files[MOST_FILES]; /* that this rank made */
static char *views[MOST_FILES];      /* that it uses */
static size_t nshared_files, nviews;

int __real_memfd_create(const char *name, unsigned flags);
void *__real_mmap(void *at, size_t bytes, int access, int flags, int descriptor, off_t offset);
void *__real_mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...);
int __real_munmap(void *at, size_t bytes);

int __wrap_memfd_create(const char *name, unsigned flags) {
  if (nshared_files == MOST_FILES) return __real_memfd_create(name, flags);
  void *view = __real_mmap(NULL, VIEW_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char address[32];
  (void)snprintf(address, sizeof address, "%p", view);
  const int descriptor = view == MAP_FAILED ? -1 : __real_memfd_create(address, flags);
  if (descriptor < 0) return descriptor;
  __real_mmap(view, VIEW_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0);
  shared_files[nshared_files++] = dup(descriptor);
  return descriptor;
}

static bool is_in_view(const void *at, size_t bytes) {
  for (size_t i = 0; i < nviews; i++) {
    const uintptr_t offset = (uintptr_t)at - (uintptr_t)views[i];
    if (offset < VIEW_BYTES && bytes <= VIEW_BYTES - offset) return true;
  }
  return false;
}

void *__wrap_mmap(void *at, size_t bytes, int access, int flags, int descriptor, off_t offset) {
  char path[64], name[64] = "";
  void *view = NULL;
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  if (at || (size_t)offset + bytes > VIEW_BYTES || nviews == MOST_FILES ||
      readlink(path, name, sizeof name - 1) < 0 || sscanf(name, "/memfd:%p", &view) != 1)
    return __real_mmap(at, bytes, access, flags, descriptor, offset);
  if (!is_in_view(view, 1)) views[nviews++] = view;
  return (char *)view + offset;
}

/* Seam calls this only to map a file again, from a part that it has mapped. */
void *__wrap_mremap(void *old, size_t old_bytes, size_t bytes, int flags) {
  return old_bytes == 0 && is_in_view(old, bytes) ? old
                                                  : __real_mremap(old, old_bytes, bytes, flags);
}

int __wrap_munmap(void *at, size_t bytes) {
  return is_in_view(at, bytes) ? 0 : __real_munmap(at, bytes);
}

int64_t meter_shared_bytes(void) {
  int64_t bytes = 0;
  struct stat file;
  for (size_t i = 0; i < nshared_files; i++)
    if (fstat(shared_files[i], &file) == 0) bytes += file.st_blocks * 512;
  return bytes;
}
