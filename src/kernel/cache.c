/* Linux describes the caches under /sys. sysconf would add up all of a processor's last caches. */
#include "kernel/cache.h"

#include "base/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* For a system that does not say. */
cache_capacity cache_holds = {3 << 20, 12 << 20};

enum { TEXT_SIZE = 1024 };

/* Gives an empty text if there is no such cache. */
static const char *read_property(int cache, const char *name, char text[TEXT_SIZE]) {
  snprintf(text, TEXT_SIZE, "/sys/devices/system/cpu/cpu0/cache/index%d/%s", cache, name);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  const ssize_t length = file < 0 ? 0 : read(file, text, TEXT_SIZE - 1);
  if (file >= 0) close(file);
  text[GREATER(length, 0)] = 0;
  return text;
}

/* The bits that are set in a mask such as "00ff,000000ff". */
static long count_cpus(const char *mask) {
  long count = 0;
  for (; *mask; mask++) count += __builtin_popcountl(strtoul((char[]){*mask, 0}, NULL, 16));
  return count;
}

/* One rank's bytes of a cache, if the ranks are spread evenly over the CPUs. */
static size_t share_of(int cache, int ranks) {
  char text[TEXT_SIZE];
  const long cpus = GREATER(sysconf(_SC_NPROCESSORS_ONLN), 1);
  const long sharing = count_cpus(read_property(cache, "shared_cpu_map", text));
  const long sharers = (LESSER(ranks, cpus) * sharing + cpus - 1) / cpus;
  return strtoul(read_property(cache, "size", text), NULL, 10) * 1024 / (size_t)GREATER(sharers, 1);
}

void cache_divide_among(int ranks) {
  static atomic_int most_ranks;
  if (ranks <= most_ranks) return;
  most_ranks = ranks;
  size_t second = 0, last = 0;
  char text[TEXT_SIZE];
  for (int cache = 0; *read_property(cache, "level", text); cache++) {
    if (text[0] == '2') second = share_of(cache, ranks);
    if (text[0] >= '2') last = share_of(cache, ranks);
  }
  if (second == 0) return;
  /* Most accesses miss the second level only once an array is some times as large. The last level
   * also has to hold the fold map and the solver's other arrays. */
  cache_holds.own = 3 * second;
  cache_holds.last = GREATER(last / 4 * 3, 3 * second);
}
