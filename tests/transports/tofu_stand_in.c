/* A stand-in for Fujitsu's libtofucom.so that moves data between processes of one machine.
 *
 * Registered memory is remapped onto a file, which a put writes through /proc. It is as awkward as
 * the interface allows: the first interface has no queue left, a queue takes few puts before its
 * notices must be read, an id needs a path, and a put may overtake the one before unless it asks
 * for strong order. Misuse gives the interface's error codes. */
#include <transport/modules/utofu.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

tofu_get_onesided_tnis utofu_get_onesided_tnis;
tofu_create_vcq utofu_create_vcq;
tofu_free_vcq utofu_free_vcq;
tofu_query_vcq_id utofu_query_vcq_id;
tofu_set_vcq_id_path utofu_set_vcq_id_path;
tofu_reg_mem utofu_reg_mem;
tofu_dereg_mem utofu_dereg_mem;
tofu_put utofu_put, utofu_put_piggyback8;
tofu_poll_tcq utofu_poll_tcq;
tofu_poll_mrq utofu_poll_mrq;

enum { FULL = -6, REMOTE_STADD = -197, BAD_VCQ = -521, BAD_ID = -522, BAD_STADD = -525 };
enum { BAD_SIZE = -527, NO_RESOURCE = -640 };
enum { QUEUE = 77, DEPTH = 5, MOST_FILES = 4096, FILE_SHIFT = 40, LONGEST_PUT = (1 << 24) - 1 };

static const uint64_t HAS_PATH = UINT64_C(1) << 32, OFFSET = (UINT64_C(1) << FILE_SHIFT) - 1;

typedef struct {
  uint64_t peer, to;
  const void *from;
  size_t bytes;
} movement;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool created;
static int unread_notices, remote_error;
static movement delayed;
static struct {
  char *memory;
  size_t bytes;
} files[MOST_FILES];

int utofu_get_onesided_tnis(uint16_t **tnis, size_t *count) {
  *count = 2;
  *tnis = calloc(*count, sizeof **tnis);
  if (!*tnis) return NO_RESOURCE;
  (*tnis)[1] = 1;
  return TOFU_SUCCESS;
}

int utofu_create_vcq(uint16_t tni, unsigned long flags, uintptr_t *vcq) {
  if (tni == 0 || created || flags != TOFU_THREAD_SAFE) return FULL;
  created = true;
  unread_notices = 0;
  *vcq = QUEUE;
  return TOFU_SUCCESS;
}

static bool exists(uintptr_t vcq) { return created && vcq == QUEUE; }

int utofu_free_vcq(uintptr_t vcq) {
  if (!exists(vcq)) return BAD_VCQ;
  for (int i = 0; i < MOST_FILES; i++)
    if (files[i].memory) abort(); /* a registration has leaked */
  created = false;
  return TOFU_SUCCESS;
}

int utofu_query_vcq_id(uintptr_t vcq, uint64_t *id) {
  *id = (uint64_t)getpid();
  return exists(vcq) ? TOFU_SUCCESS : BAD_VCQ;
}

int utofu_set_vcq_id_path(uint64_t *id, uint8_t *path) {
  (void)path;
  *id |= HAS_PATH;
  return TOFU_SUCCESS;
}

int utofu_reg_mem(uintptr_t vcq, void *memory, size_t bytes, unsigned long flags, uint64_t *stadd) {
  if (!exists(vcq)) return BAD_VCQ;
  /* A read-only region's file stays empty, so puts to it fail. */
  const int file = memfd_create("tofu", MFD_CLOEXEC);
  if (file < 0 || file >= MOST_FILES) return NO_RESOURCE;
  if (!(flags & TOFU_READ_ONLY) &&
      (write(file, memory, bytes) != (ssize_t)bytes ||
       mmap(memory, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != memory))
    return NO_RESOURCE;
  files[file].memory = memory;
  files[file].bytes = bytes;
  *stadd = (uint64_t)file << FILE_SHIFT;
  return TOFU_SUCCESS;
}

static char *registered(uint64_t stadd, size_t bytes) {
  const uint64_t file = stadd >> FILE_SHIFT, offset = stadd & OFFSET;
  if (file >= MOST_FILES || offset + bytes > files[file].bytes) return NULL;
  return files[file].memory + offset;
}

int utofu_dereg_mem(uintptr_t vcq, uint64_t stadd, unsigned long flags) {
  if (!exists(vcq) || flags || !registered(stadd, 1)) abort();
  memset(&files[stadd >> FILE_SHIFT], 0, sizeof *files);
  return close((int)(stadd >> FILE_SHIFT));
}

static void move(movement *m) {
  if (!m->bytes) return;
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)(m->peer & ~HAS_PATH),
                 (int)(m->to >> FILE_SHIFT));
  const int file = open(path, O_WRONLY | O_CLOEXEC);
  const off_t offset = (off_t)(m->to & OFFSET);
  struct stat target;
  if (fstat(file, &target) != 0 || offset + (off_t)m->bytes > target.st_size ||
      pwrite(file, m->from, m->bytes, offset) != (ssize_t)m->bytes)
    remote_error = REMOTE_STADD;
  close(file);
  m->bytes = 0;
}

static int submit(uintptr_t vcq, movement m, unsigned long flags, bool may_linger) {
  if (!exists(vcq)) return BAD_VCQ;
  if (!(m.peer & HAS_PATH)) return BAD_ID;
  if (!m.from) return BAD_STADD;
  pthread_mutex_lock(&lock);
  const bool busy = unread_notices == DEPTH;
  if (!busy) {
    unread_notices += (flags & TOFU_TCQ_NOTICE) != 0;
    const bool lingers = may_linger && !(flags & TOFU_STRONG_ORDER);
    if (lingers || flags & TOFU_STRONG_ORDER) move(&delayed);
    if (lingers)
      delayed = m;
    else
      move(&m);
  }
  pthread_mutex_unlock(&lock);
  return busy ? TOFU_BUSY : TOFU_SUCCESS;
}

int utofu_put(uintptr_t vcq, uint64_t peer, uint64_t from, uint64_t to, size_t bytes,
              uint64_t edata, unsigned long flags, void *callback_data) {
  (void)edata, (void)callback_data;
  if (bytes > LONGEST_PUT) return BAD_SIZE;
  return submit(vcq, (movement){peer, to, registered(from, bytes), bytes}, flags, true);
}

int utofu_put_piggyback8(uintptr_t vcq, uint64_t peer, uint64_t from, uint64_t to, size_t bytes,
                         uint64_t edata, unsigned long flags, void *callback_data) {
  (void)edata, (void)callback_data;
  if (bytes > sizeof from) return BAD_SIZE;
  return submit(vcq, (movement){peer, to, &from, bytes}, flags, false);
}

int utofu_poll_tcq(uintptr_t vcq, unsigned long flags, void **callback_data) {
  if (!exists(vcq) || flags) return BAD_VCQ;
  *callback_data = NULL;
  pthread_mutex_lock(&lock);
  move(&delayed);
  const bool found = unread_notices > 0;
  unread_notices -= found;
  pthread_mutex_unlock(&lock);
  return found ? TOFU_SUCCESS : TOFU_NOT_FOUND;
}

int utofu_poll_mrq(uintptr_t vcq, unsigned long flags, struct utofu_mrq_notice *notice) {
  if (!exists(vcq) || flags) return BAD_VCQ;
  memset(notice, 0, sizeof(tofu_notice_room));
  pthread_mutex_lock(&lock);
  const int code = remote_error ? remote_error : TOFU_NOT_FOUND;
  pthread_mutex_unlock(&lock);
  return code;
}
