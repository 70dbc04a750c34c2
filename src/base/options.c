#include "base/options.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

const option_traits option_table[OPTION_COUNT] = {
    [OPTION_TRANSPORT] = {"transport", "how values move between ranks",
                          WORDS("auto", "mpi", "shm", "neighbor", "rma", "crystal", "openshmem",
                                "caf", "utofu", "device-mpi", "device-crystal", "nccl", "nvshmem",
                                "ipc")},
    [OPTION_TUNE] = {"tune", "whether creation may time alternatives", WORDS("on", "off")},
    [OPTION_DEVICE] = {"device", "the programming interface of device fields",
                       WORDS("none", "cuda", "hip", "opencl", "metal")},
    [OPTION_ISA] = {"isa", "the instruction set of the CPU kernels",
                    WORDS("auto", "generic", "avx2", "avx512", "neon"), .per_rank = true},
    [OPTION_RANKS_PER_NODE] = {"ranks_per_node",
                               "treat each run of this many ranks as a node of its own", .least = 1,
                               .most = INT32_MAX, .preset = INT32_MAX},
    [OPTION_IDS] = {"ids", "with gslib, id 0 is skipped and a negative id is flagged",
                    WORDS("plain", "gslib"), .changes_results = true},
    [OPTION_CAF_SIGNAL] = {"caf_signal", "how the caf transport tells a peer that data has come",
                           WORDS("auto", "atomics", "events", "sync")},
    [OPTION_MESSAGE_LIMIT] = {"message_limit", "bytes above which an MPI message is sent in pieces",
                              .least = 1, .most = 1 << 30, .preset = 1 << 30},
};

typedef struct {
  const char *at;
  int length;
} token;

#define BLANKS " \t\r\n\v\f"
#define QUOTE(t) LESSER((t).length, 60), (t).at

options options_preset(void) {
  options o;
  for (int key = 0; key < OPTION_COUNT; key++) o.value[key] = option_table[key].preset;
  return o;
}

static void append_item(char text[OPTION_TEXT_SIZE], const char *item) {
  const size_t used = strlen(text);
  snprintf(text + used, OPTION_TEXT_SIZE - used, "%s%s", used ? ", " : "", item);
}

const char *option_accepts(option_key key, char text[OPTION_TEXT_SIZE]) {
  const option_traits *option = &option_table[key];
  text[0] = '\0';
  if (option->words)
    for (const char *const *word = option->words; *word; word++) append_item(text, *word);
  else
    snprintf(text, OPTION_TEXT_SIZE, "a whole number from %" PRId64 " to %" PRId64, option->least,
             option->most);
  return text;
}

const char *option_spell(option_key key, int64_t value, char text[OPTION_TEXT_SIZE]) {
  const option_traits *option = &option_table[key];
  if (option->words)
    snprintf(text, OPTION_TEXT_SIZE, "%s", option->words[value]);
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
  for (int k = 0; k < OPTION_COUNT; k++) append_item(keys, option_table[k].key);
  return FAIL(SEAM_ERR_ARGUMENT, "unknown option '%.*s'; the options are %s", QUOTE(name), keys);
}

static seam_status read_value(option_key key, token text, int64_t *value) {
  const option_traits *option = &option_table[key];
  if (option->words) {
    for (*value = 0; option->words[*value]; ++*value)
      if (spells(text, option->words[*value])) return SEAM_OK;
  } else if (text.length > 0) {
    char *end = NULL;
    *value = strtoll(text.at, &end, 10);
    if (end == text.at + text.length && *value >= option->least && *value <= option->most)
      return SEAM_OK;
  }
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
    TRY(read_value(key, take(&text, end_of_value(text)), &o->value[key]));
  }
  return SEAM_OK;
}

seam_status options_apply(options *o, const char *text) {
  TRY(parse(o, text, false));
  const seam_status status = parse(o, getenv("SEAM_OPTIONS"), true);
  return status == SEAM_OK ? SEAM_OK : FAIL(status, "SEAM_OPTIONS: %s", error_text());
}
