#include "base/options.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})
#define TRANSPORT_WORD(id, word, definition) word,

const option_traits option_table[OPTION_COUNT] = {
    [OPTION_TRANSPORT] = {"transport", "how values move between ranks",
                          .words = (const char *const[]){"auto", TRANSPORTS(TRANSPORT_WORD) NULL}},
    [OPTION_TUNE] = {"tune", "whether creation times the transports, and which of them",
                     WORDS("auto", "on", "off")},
    [OPTION_TUNE_BUDGET] = {"tune_budget", "the time that tuning one plan may take (50ms)",
                            .least = 1, .preset = 50 * MILLISECOND, .duration = true},
    [OPTION_CHECK] = {"check", "verify that all ranks agree on each call", WORDS("off", "on")},
    [OPTION_REPORT] = {"report", "print each plan's traffic and times when it is destroyed",
                       WORDS("off", "on")},
    [OPTION_STALL] = {"stall", "a wait this long says what it is missing (60s)",
                      .preset = 60 * SECOND, .duration = true, .per_rank = true},
    [OPTION_TIMEOUT] = {"timeout", "a wait this long fails (off)", .duration = true},
    [OPTION_DEVICE] = {"device", "the programming interface of device fields",
                       WORDS("none" FOR_EACH_DEVICE(DEVICE_WORD))},
    [OPTION_ISA] = {"isa", "the instruction set of the CPU kernels",
                    WORDS("auto", "generic", "avx2", "avx512", "neon"), .per_rank = true},
    [OPTION_THREADS] = {"threads", "OpenMP threads that share a rank's folding and packing (1)",
                        .least = 1, .most = 1024, .preset = 1, .per_rank = true},
    [OPTION_RANKS_PER_NODE] = {"ranks_per_node",
                               "treat each run of this many ranks as a node of its own", .least = 1,
                               .most = INT32_MAX, .preset = INT32_MAX},
    [OPTION_IDS] = {"ids", "with gslib, id 0 is skipped and a negative id is flagged",
                    WORDS("plain", "gslib"), .changes_results = true},
    [OPTION_CROWDED] = {"crowded_above",
                        "an id on more ranks than this is folded along a tree (32)", .least = 1,
                        .most = INT32_MAX, .preset = 32},
    [OPTION_CAF_SIGNAL] = {"caf_signal", "how the caf transport tells a peer that data has come",
                           WORDS("auto", "atomics", "events", "sync")},
    [OPTION_DEVICE_TIMEOUT] = {"device_timeout", "a device gives up waiting for a peer (10min)",
                               .least = 1, .preset = 600 * SECOND, .duration = true},
    [OPTION_DEVICE_COLLECTIVES] = {"device_collectives",
                                   "whether collectives on CUDA and HIP run in a kernel",
                                   WORDS("auto", "on", "off")},
    [OPTION_GPU_AWARE_MPI] = {"gpu_aware_mpi", "whether MPI takes device pointers; auto asks it",
                              WORDS("auto", "on", "off")},
    [OPTION_PER_PEER] = {"per_peer", "the kernels that device-mpi runs for each peer apart",
                         WORDS("auto", "none", "pack", "unpack", "both")},
    [OPTION_NVSHMEM_SYNC] = {"nvshmem_sync", "how nvshmem tells a peer that data has come",
                             WORDS("auto", "signal", "barrier")},
    [OPTION_MESSAGE_LIMIT] = {"message_limit", "bytes above which an MPI message is sent in pieces",
                              .least = 1, .most = 1 << 30, .preset = 1 << 30},
    [OPTION_NAME] = {"name", "a label for the plan in reports, stall lines and errors",
                     .per_rank = true},
};

/* Other spellings, valid wherever their word is. */
static const struct {
  const char *alias, *word;
} aliases[] = {{"pairwise", "mpi"},
               {"neighbour", "neighbor"},
               {"mpirma", "rma"},
               {"shmem", "openshmem"},
               {"coarray", "caf"},
               {"rccl", "nccl"},
               {"mpigpu", "device-mpi"},
               {"crystalgpu", "device-crystal"},
               {"true", "on"},
               {"yes", "on"},
               {"1", "on"},
               {"false", "off"},
               {"no", "off"},
               {"0", "off"}};

static const struct {
  const char *name;
  int64_t nanoseconds;
} units[] = {{"h", 3600 * SECOND}, {"min", 60 * SECOND}, {"s", SECOND},
             {"ms", MILLISECOND},  {"us", 1000},         {"ns", 1}};

typedef struct {
  const char *at;
  int length;
} token;

#define BLANKS " \t\r\n\v\f"
#define QUOTE(t) LESSER((t).length, 60), (t).at

options options_preset(void) {
  options o = {0};
  for (int key = 0; key < OPTION_COUNT; key++) o.value[key] = option_table[key].preset;
  return o;
}

static void append_item(char text[OPTION_TEXT_SIZE], const char *prefix, const char *item) {
  const size_t used = strlen(text);
  snprintf(text + used, OPTION_TEXT_SIZE - used, "%s%s%s", used ? ", " : "", prefix, item);
}

const char *option_accepts(option_key key, char text[OPTION_TEXT_SIZE]) {
  const option_traits *option = &option_table[key];
  text[0] = '\0';
  if (option->duration)
    append_item(text,
                option->least ? "a time with its unit" : "off, seconds, or a time with a unit",
                ", as in 500ms, 1.5s or 2min");
  else if (option->words)
    for (const char *const *word = option->words; *word; word++) append_item(text, "", *word);
  else if (key == OPTION_NAME)
    snprintf(text, OPTION_TEXT_SIZE, "up to %d bytes, in quotes if they hold spaces",
             NAME_SIZE - 1);
  else
    snprintf(text, OPTION_TEXT_SIZE, "a whole number from %" PRId64 " to %" PRId64, option->least,
             option->most);
  if (key == OPTION_TUNE)
    append_item(text, "",
                "transports as in mpi,rma, or changes to the default ones as in +caf,-rma");
  return text;
}

static void spell_candidates(int64_t tune, char text[OPTION_TEXT_SIZE]) {
  text[0] = '\0';
  for (transport_id id = 0; id < TRANSPORT_COUNT; id++) {
    const char *name = option_table[OPTION_TRANSPORT].words[id];
    if (tune_names(tune, id)) append_item(text, tune_keeps_defaults(tune) ? "+" : "", name);
    if (tune_removes(tune, id)) append_item(text, "-", name);
  }
}

static void spell_duration(int64_t nanoseconds, char text[OPTION_TEXT_SIZE]) {
  size_t unit = 0;
  while (nanoseconds % units[unit].nanoseconds != 0) unit++;
  snprintf(text, OPTION_TEXT_SIZE, "%" PRId64 "%s", nanoseconds / units[unit].nanoseconds,
           units[unit].name);
}

const char *option_spell(option_key key, int64_t value, char text[OPTION_TEXT_SIZE]) {
  const option_traits *option = &option_table[key];
  if (key == OPTION_TUNE && value > TUNE_OFF)
    spell_candidates(value, text);
  else if (option->duration && value > 0)
    spell_duration(value, text);
  else if (option->words || option->duration)
    snprintf(text, OPTION_TEXT_SIZE, "%s", option->words ? option->words[value] : "off");
  else if (value == option->preset)
    snprintf(text, OPTION_TEXT_SIZE, "the default");
  else
    snprintf(text, OPTION_TEXT_SIZE, "%" PRId64, value);
  return text;
}

/* By hand, since tolower() follows the program's locale. */
static int canonical(char c) { return c == '-' ? '_' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

static bool spells(token t, const char *word) {
  for (int i = 0; i < t.length; i++)
    if (canonical(t.at[i]) != canonical(word[i])) return false;
  return word[t.length] == '\0';
}

static seam_status find_key(token name, option_key *key) {
  char keys[OPTION_TEXT_SIZE] = "";
  for (*key = 0; *key < OPTION_COUNT; ++*key)
    if (spells(name, option_table[*key].key)) return SEAM_OK;
  for (int k = 0; k < OPTION_COUNT; k++) append_item(keys, "", option_table[k].key);
  return FAIL(SEAM_ERR_ARGUMENT, "unknown option '%.*s'; the options are %s", QUOTE(name), keys);
}

static bool means(token t, const char *word) {
  for (size_t i = 0; i < COUNT_OF(aliases); i++)
    if (strcmp(aliases[i].word, word) == 0 && spells(t, aliases[i].alias)) return true;
  return spells(t, word);
}

static bool read_word(option_key key, token text, int64_t *value) {
  for (*value = 0; option_table[key].words[*value]; ++*value)
    if (means(text, option_table[key].words[*value])) return true;
  return false;
}

static bool read_number(const option_traits *option, token text, int64_t *value) {
  char *end = NULL;
  *value = strtoll(text.at, &end, 10);
  return text.length > 0 && end == text.at + text.length && *value >= option->least &&
         *value <= option->most;
}

/* By hand, since strtod() follows the program's locale. A budget must have its unit: nobody who
 * writes tune_budget=50 means seconds. */
static bool read_duration(const option_traits *option, token text, int64_t *value) {
  *value = 0;
  if (means(text, "off")) return option->least == 0;
  double digits = 0, scale = 1;
  int used = 0, points = 0;
  for (; used < text.length && strchr("0123456789.", text.at[used]); used++) {
    if (text.at[used] == '.') {
      points++;
      continue;
    }
    digits = 10 * digits + (text.at[used] - '0');
    if (points) scale *= 10;
  }
  const token name = {text.at + used, text.length - used};
  int64_t unit = name.length == 0 && option->least == 0 ? SECOND : 0;
  for (size_t i = 0; i < COUNT_OF(units); i++)
    if (spells(name, units[i].name)) unit = units[i].nanoseconds;
  const double nanoseconds = digits * (double)unit / scale;
  if (used == points || points > 1 || unit == 0 || !(nanoseconds < 1e18)) return false;
  *value = GREATER((int64_t)(nanoseconds + 0.5), digits > 0);
  return *value >= option->least;
}

static seam_status read_candidate(token list, token item, int64_t *tune) {
  const bool removed = item.length > 0 && *item.at == '-';
  const bool edit = removed || (item.length > 0 && *item.at == '+');
  const token name = {item.at + edit, item.length - edit};
  int64_t id = 0;
  if (!read_word(OPTION_TRANSPORT, name, &id) || id == TRANSPORT_AUTO) {
    char accepted[OPTION_TEXT_SIZE];
    return FAIL(SEAM_ERR_ARGUMENT,
                "option tune cannot be '%.*s': '%.*s' is no transport; it takes auto, on, off, or "
                "a list of %s",
                QUOTE(list), QUOTE(name),
                option_accepts(OPTION_TRANSPORT, accepted) + strlen("auto, "));
  }
  REQUIRE(*tune == 0 || edit == tune_keeps_defaults(*tune),
          "option tune cannot be '%.*s': either name the candidates, as in mpi,rma, or edit the "
          "default ones, as in +caf,-rma; do not mix the two",
          QUOTE(list));
  *tune |= (edit ? TUNE_EDITS : 0) | INT64_C(1) << (removed ? TUNE_REMOVED : TUNE_NAMED) << id;
  REQUIRE(!tune_names(*tune, (transport_id)id) || !tune_removes(*tune, (transport_id)id),
          "option tune cannot be '%.*s': it both adds and removes %.*s", QUOTE(list), QUOTE(name));
  return SEAM_OK;
}

static seam_status read_candidates(token list, int64_t *tune) {
  *tune = 0;
  for (const char *at = list.at, *end = at + list.length;;) {
    const char *comma = memchr(at, ',', (size_t)(end - at));
    TRY(read_candidate(list, (token){at, (int)((comma ? comma : end) - at)}, tune));
    if (!comma) return SEAM_OK;
    at = LESSER(comma + 1 + strspn(comma + 1, BLANKS), end);
  }
}

static seam_status read_value(option_key key, token text, int64_t *value) {
  const option_traits *option = &option_table[key];
  if (option->words      ? read_word(key, text, value)
      : option->duration ? read_duration(option, text, value)
                         : read_number(option, text, value))
    return SEAM_OK;
  if (key == OPTION_TUNE) return read_candidates(text, value);
  char accepted[OPTION_TEXT_SIZE];
  return FAIL(SEAM_ERR_ARGUMENT, "option %s cannot be '%.*s'; it takes %s", option->key,
              QUOTE(text), option_accepts(key, accepted));
}

static token take(const char **cursor, const char *end) {
  const token t = {*cursor, (int)LESSER(end - *cursor, INT32_MAX)};
  *cursor = end + strspn(end, BLANKS);
  return t;
}

/* A value runs to the next separator, except that a list goes on after a comma. */
static const char *end_of_value(const char *at) {
  const char *end = at + strcspn(at, BLANKS ";");
  while (end > at && end[-1] == ',' && strspn(end, BLANKS) > 0) {
    end += strspn(end, BLANKS);
    end += strcspn(end, BLANKS ";");
  }
  return end;
}

static seam_status read_name(const char **cursor, char name[NAME_SIZE]) {
  const char *at = *cursor;
  const bool quoted = *at == '"' || *at == '\'';
  const char *end = quoted ? strchr(at + 1, *at) : at + strcspn(at, BLANKS ";");
  REQUIRE(end, "option name lacks its closing quote: %.60s", at);
  const token text = {at + quoted, take(cursor, end + quoted).length - 2 * quoted};
  REQUIRE(text.length < NAME_SIZE, "option name cannot be '%.*s...'; it takes up to %d bytes",
          QUOTE(text), NAME_SIZE - 1);
  snprintf(name, NAME_SIZE, "%.*s", text.length, text.at);
  return SEAM_OK;
}

static seam_status parse(options *o, const char *text, bool from_environment) {
  while (text && *(text += strspn(text, BLANKS ";"))) {
    const token name = take(&text, text + strcspn(text, BLANKS ";="));
    option_key key = 0;
    TRY(find_key(name, &key));
    char accepted[OPTION_TEXT_SIZE];
    REQUIRE(*text == '=', "option '%.*s' needs '=' and a value; it takes %s", QUOTE(name),
            option_accepts(key, accepted));
    take(&text, text + 1);
    REQUIRE(!from_environment || !option_table[key].changes_results,
            "option '%.*s' changes results, so only the program may set it", QUOTE(name));
    TRY(key == OPTION_NAME ? read_name(&text, o->name)
                           : read_value(key, take(&text, end_of_value(text)), &o->value[key]));
    o->given |= UINT64_C(1) << key;
  }
  return SEAM_OK;
}

const char *options_environment(void) {
  const char *text = getenv("SEAM_OPTIONS");
  return text && text[strspn(text, BLANKS)] ? text : NULL;
}

seam_status options_apply(options *o, const char *text, const char *environment) {
  TRY(parse(o, text, false));
  const seam_status status = parse(o, environment, true);
  return status == SEAM_OK ? SEAM_OK : FAIL(status, "SEAM_OPTIONS: %s", error_text());
}
