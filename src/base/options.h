/* The option table, and the parser of option strings. Every value but `name` is an integer. */
#ifndef SEAM_BASE_OPTIONS_H
#define SEAM_BASE_OPTIONS_H

#include "base/devices.h"
#include "base/error.h"
#include "base/transports.h"

typedef enum {
  OPTION_TRANSPORT,
  OPTION_TUNE,
  OPTION_TUNE_BUDGET,
  OPTION_CHECK,
  OPTION_REPORT,
  OPTION_STALL,
  OPTION_TIMEOUT,
  OPTION_DEVICE,
  OPTION_ISA,
  OPTION_THREADS,
  OPTION_RANKS_PER_NODE,
  OPTION_IDS,
  OPTION_CROWDED,
  OPTION_MESSAGE_LIMIT,
  OPTION_CAF_SIGNAL,
  OPTION_DEVICE_TIMEOUT,
  OPTION_DEVICE_COLLECTIVES,
  OPTION_GPU_AWARE_MPI,
  OPTION_PER_PEER,
  OPTION_NVSHMEM_SYNC,
  OPTION_NAME,
  OPTION_COUNT
} option_key;

/* A named value is its position among its option's words. */
typedef enum { ISA_AUTO, ISA_GENERIC, ISA_AVX2, ISA_AVX512, ISA_NEON, ISA_COUNT } isa_id;
enum { SWITCH_OFF, SWITCH_ON };
enum { CAF_SIGNAL_AUTO, CAF_SIGNAL_ATOMICS, CAF_SIGNAL_EVENTS, CAF_SIGNAL_SYNC };
enum { CHOICE_AUTO, CHOICE_ON, CHOICE_OFF };
enum { PER_PEER_AUTO, PER_PEER_NONE, PER_PEER_PACK, PER_PEER_UNPACK, PER_PEER_BOTH };
enum { NVSHMEM_SYNC_AUTO, NVSHMEM_SYNC_SIGNAL, NVSHMEM_SYNC_BARRIER };
enum { IDS_PLAIN, IDS_GSLIB };

/* The value of `tune` is one of its words, or a list: two sets, with a bit for each transport. */
enum { TUNE_AUTO, TUNE_ON, TUNE_OFF, TUNE_NAMED = 4, TUNE_REMOVED = 32, TUNE_EDITS = 3 };
static inline bool tune_names(int64_t tune, transport_id id) {
  return tune >> TUNE_NAMED >> id & 1;
}
static inline bool tune_removes(int64_t tune, transport_id id) {
  return tune >> TUNE_REMOVED >> id & 1;
}
static inline bool tune_keeps_defaults(int64_t tune) {
  return tune <= TUNE_OFF || tune & TUNE_EDITS;
}

/* A duration is held in nanoseconds, and is 0 for `off`. */
#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

enum { NAME_SIZE = 64 };

typedef struct {
  int64_t value[OPTION_COUNT];
  uint64_t given; /* a bit for each key that was set */
  char name[NAME_SIZE];
} options;

typedef struct {
  const char *key;
  const char *help;
  const char *const *words; /* NULL-terminated; NULL for a number */
  int64_t least, most, preset;
  bool duration;
  bool per_rank;        /* ranks may differ */
  bool changes_results; /* so the environment may not set it */
} option_traits;

extern const option_traits option_table[OPTION_COUNT];

options options_preset(void);

/* The environment's SEAM_OPTIONS, or NULL if that is unset or blank. */
const char *options_environment(void);

/* Applies `text`, then `environment`; either may be NULL. The last of a repeated key counts. */
seam_status options_apply(options *o, const char *text, const char *environment);

enum { OPTION_TEXT_SIZE = 400 };

/* What an option accepts, and one value of it, in words. Both return `text`. */
const char *option_accepts(option_key key, char text[OPTION_TEXT_SIZE]);
const char *option_spell(option_key key, int64_t value, char text[OPTION_TEXT_SIZE]);

#endif
