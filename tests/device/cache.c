/* Compiled kernels are kept in the user's cache folder, whose state never changes a result. */
#include "native.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[64];

/* A new context's first use compiles one kernel, and checks its results. Returns how many the
 * stand-in compiled, or -1 on another device. */
static int64_t start_device(void) {
  const stand_in_controls *counts = the_stand_in();
  const int64_t before = counts ? counts->compilations : 1;
  char options[32];
  (void)snprintf(options, sizeof options, "device=%s", tested_device());
  seam_ctx *ctx = NULL;
  assert_ok(seam_ctx_create(MPI_COMM_SELF, options, &ctx));
  assert_ok(seam_device_synchronize(ctx, NULL));
  assert_ok(seam_ctx_destroy(&ctx));
  return (counts ? counts->compilations : 0) - before;
}

static void assert_compiles(int64_t count) {
  assert_int_equal(start_device(), the_stand_in() ? count : -1);
}

/* The path of the only entry under a root, which is left for the next call. */
static const char *only_entry(const char *root, struct stat *facts) {
  static char path[256];
  (void)snprintf(path, sizeof path, "%s%s/seam/*", folder, root);
  glob_t found;
  assert_int_equal(glob(path, 0, NULL, &found), 0);
  assert_int_equal(found.gl_pathc, 1);
  (void)snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
  globfree(&found);
  assert_int_equal(stat(path, facts), 0);
  return path;
}

static void flip_a_bit(const char *path, long at) {
  FILE *file = fopen(path, "r+b");
  assert_false(!file || fseek(file, at, SEEK_SET));
  const int byte = fgetc(file);
  assert_false(fseek(file, at, SEEK_SET) || fputc(byte ^ 1, file) == EOF || fclose(file));
}

static void check_reuse_and_damage(void) {
  struct stat first, later;
  assert_compiles(1);
  const char *path = only_entry("", &first);
  assert_compiles(0);
  only_entry("", &later);
  assert_int_equal(later.st_ino, first.st_ino);
  for (int damage = 0; damage < 4; damage++) {
    if (damage < 2) flip_a_bit(path, damage ? later.st_size - 20 : 20); /* the code, or the key */
    if (damage >= 2) assert_false(truncate(path, damage == 2 ? later.st_size - 9 : 0));
    first = later;
    assert_compiles(1);
    only_entry("", &later);
    assert_int_not_equal(later.st_ino, first.st_ino); /* replaced, and not written in place */
    assert_compiles(0);
  }
  if (!the_stand_in()) return;
  enter_device(1); /* another name and architecture */
  assert_compiles(1);
  leave_device();
}

static void check_other_folders(void) {
  struct stat facts;
  setenv("XDG_CACHE_HOME", "/dev/null/unwritable", 1);
  for (int i = 0; i < 2; i++) assert_compiles(1);
  setenv("XDG_CACHE_HOME", "", 1);
  setenv("HOME", folder, 1);
  assert_compiles(1);
  only_entry("/.cache", &facts);
}

static void restore(const char *name, char *value) {
  assert_false(value ? setenv(name, value, 1) : unsetenv(name));
  free(value);
}

static char *saved(const char *name) { return getenv(name) ? strdup(getenv(name)) : NULL; }

TEST_ON(1, 1, kernels_are_cached_and_a_bad_cache_only_costs_time) {
  assert_ok(seam_device_synchronize(default_context(), NULL));
  char *caches = saved("XDG_CACHE_HOME"), *home = saved("HOME"), command[96];
  assert_non_null(mkdtemp(strcpy(folder, "/tmp/seam-cache-XXXXXX")));
  setenv("XDG_CACHE_HOME", folder, 1);
  check_reuse_and_damage();
  check_other_folders();
  restore("XDG_CACHE_HOME", caches);
  restore("HOME", home);
  (void)snprintf(command, sizeof command, "rm -r %s", folder);
  assert_false(system(command));
}
