#include "footprint.h"

#include "harness.h"
#include "watch.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int files[256], nfiles;

/* Pages that nobody maps show only in the file's size, so this keeps a descriptor for each. */
int memfd_create(const char *name, unsigned flags) {
  const int file = (int)syscall(SYS_memfd_create, name, flags);
  if (file < 0 || !is_seam_code(__builtin_return_address(0))) return file;
  assert_true(nfiles < COUNT(files));
  files[nfiles++] = dup(file);
  return file;
}

static int64_t status_bytes(const char *key) {
  FILE *status = fopen("/proc/self/status", "r");
  char line[256] = "";
  while (strncmp(line, key, strlen(key)) != 0) assert_non_null(fgets(line, sizeof line, status));
  (void)fclose(status);
  return 1024 * strtoll(line + strlen(key), NULL, 10);
}

footprint footprint_now(void) {
  footprint f = {status_bytes("RssAnon:"), status_bytes("VmSize:"), .heap = seam_memory().bytes};
  for (int i = 0; i < nfiles; i++) {
    struct stat file;
    assert_int_equal(fstat(files[i], &file), 0);
    f.resident += 512 * file.st_blocks;
  }
  FILE *maps = fopen("/proc/self/maps", "r");
  for (int c = 0; (c = getc(maps)) != EOF;) f.mappings += c == '\n';
  (void)fclose(maps);
  return f;
}

static void assert_within(const char *what, int64_t growth, int64_t most) {
  if (growth > most) fail_msg("%s grew by %ld; the bound is %ld", what, (long)growth, (long)most);
}

void assert_growth_within(footprint before, footprint most) {
  const footprint now = footprint_now();
  assert_within("Seam's heap", now.heap - before.heap, most.heap);
#ifndef __SANITIZE_ADDRESS__ /* it holds freed memory back */
  assert_within("resident memory", now.resident - before.resident, most.resident);
  assert_within("the address space", now.address_space - before.address_space, most.address_space);
  assert_within("the number of mappings", now.mappings - before.mappings, most.mappings);
#endif
}
