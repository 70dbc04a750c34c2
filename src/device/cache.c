/* An entry is a file that holds its key, the code, and a checksum of the code. */
#include "device/cache.h"

#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* FNV-1a. */
static uint64_t checksum(const char *bytes, size_t size) {
  uint64_t sum = 0xcbf29ce484222325U;
  for (size_t i = 0; i < size; i++) sum = (sum ^ (uint8_t)bytes[i]) * 0x100000001b3U;
  return sum;
}

/* As the XDG Base Directory Specification has it, a relative folder does not count. */
static bool find_path(const char *key, const char *suffix, char path[PATH_MAX]) {
  const char *caches = getenv("XDG_CACHE_HOME");
  const bool named = caches && *caches == '/';
  const char *root = named ? caches : getenv("HOME");
  return root && *root == '/' &&
         snprintf(path, PATH_MAX, "%s%s/seam/%016" PRIx64 "%s", root, named ? "" : "/.cache",
                  checksum(key, strlen(key)), suffix) < PATH_MAX;
}

static binary read_file(const char *path) {
  struct stat facts;
  FILE *file = stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? fopen(path, "rb") : NULL;
  if (!file) return (binary){0};
  binary all = {malloc((size_t)facts.st_size + 1), 0};
  if (all.bytes) all.size = fread(all.bytes, 1, (size_t)facts.st_size, file);
  fclose(file);
  return all;
}

binary cache_read(const char *key) {
  char path[PATH_MAX];
  const binary all = find_path(key, "", path) ? read_file(path) : (binary){0};
  const size_t key_size = strlen(key) + 1;
  if (all.size > key_size + sizeof(uint64_t) && memcmp(all.bytes, key, key_size) == 0) {
    const size_t size = all.size - key_size - sizeof(uint64_t);
    const uint64_t sum = checksum(all.bytes + key_size, size);
    if (memcmp(all.bytes + key_size + size, &sum, sizeof sum) == 0)
      return (binary){memmove(all.bytes, all.bytes + key_size, size), size};
  }
  free(all.bytes);
  return (binary){0};
}

static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

static bool write_all(int file, const void *bytes, size_t size) {
  return write(file, bytes, size) == (ssize_t)size;
}

/* All ranks of a first run compile at once. Those that finish later need not write. */
static bool has_entry(const char *key, binary code) {
  const binary kept = cache_read(key);
  const bool same = kept.size == code.size && memcmp(kept.bytes, code.bytes, code.size) == 0;
  free(kept.bytes);
  return same;
}

/* Renaming is atomic, so a reader finds a whole entry or none. */
void cache_write(const char *key, binary code) {
  char path[PATH_MAX], draft[PATH_MAX];
  if (code.size == 0 || !find_path(key, "", path) || !find_path(key, ".XXXXXX", draft) ||
      has_entry(key, code))
    return;
  make_folders(path);
  const int file = mkstemp(draft);
  if (file < 0) return;
  const uint64_t sum = checksum(code.bytes, code.size);
  const bool whole = write_all(file, key, strlen(key) + 1) &&
                     write_all(file, code.bytes, code.size) && write_all(file, &sum, sizeof sum);
  if (close(file) != 0 || !whole || rename(draft, path) != 0) unlink(draft);
}
