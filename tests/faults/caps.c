#include "caps.h"

#include "harness.h"

#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static struct rlimit before[RLIM_NLIMITS];
static bool capped[RLIM_NLIMITS];

static void cap(int resource, int64_t value) {
  if (!capped[resource]) assert_int_equal(getrlimit(resource, &before[resource]), 0);
  capped[resource] = true;
  const struct rlimit lower = {(rlim_t)value, before[resource].rlim_max};
  assert_int_equal(setrlimit(resource, &lower), 0);
}

void cap_file_size(int64_t bytes) { cap(RLIMIT_FSIZE, bytes); }

void cap_address_space(int64_t more_bytes) {
  char pages[128];
  FILE *status = fopen("/proc/self/statm", "r");
  assert_non_null(fgets(pages, sizeof pages, status));
  (void)fclose(status);
  cap(RLIMIT_AS, strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) + more_bytes);
}

void cap_descriptors(int more) {
  const int lowest_free = dup(STDERR_FILENO);
  close(lowest_free);
  cap(RLIMIT_NOFILE, lowest_free + more);
}

void cap_processor_time(int more_seconds) {
  cap(RLIMIT_CPU, clock() / CLOCKS_PER_SEC + more_seconds);
}

void lift_caps(void) {
  for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
    if (capped[resource]) assert_int_equal(setrlimit(resource, &before[resource]), 0);
    capped[resource] = false;
  }
}
