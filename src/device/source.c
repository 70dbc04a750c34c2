#include "device/source.h"

#include <stdio.h>

/* The kernels, with what they include, which the build embeds. */
extern const char prelude_text[], fold_text[], collective_text[];

static char *close_text(FILE *file, char **text) {
  const bool failed = !file || ferror(file);
  if ((!file || fclose(file) == 0) && !failed && *text) return *text;
  free(*text);
  error_describe("out of memory for a kernel's source");
  return NULL;
}

char *source_with_prelude(const device *d, const char *source) {
  char *text = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&text, &size);
  if (file)
    fprintf(file, "/* %s: %s: %s */\n#define BLOCK_THREADS %d\n%s#line 1\n%s\n", d->interface,
            d->name, d->compiler, SEAM_BLOCK_THREADS, prelude_text, source);
  return close_text(file, &text);
}

int source_fixed_op(lane_type lane, int op) {
  const bool real = lane == LANE_F64 || lane == LANE_F32;
  const bool word = lane == LANE_U64 || lane == LANE_U32;
  return (real && op == SEAM_SUM) || (word && op == SEAM_REPLACE) ? op : 0;
}

/* Spells f64 as SEAM_F64. */
static void define_public(FILE *file, const char *name, int value) {
  fputs("#define SEAM_", file);
  for (; *name; name++) fputc(*name >= 'a' && *name <= 'z' ? *name - 'a' + 'A' : *name, file);
  fprintf(file, " %d\n", value);
}

static void define_constants(FILE *file) {
  for (int op = SEAM_SUM; op < OP_COUNT; op++) define_public(file, op_name((seam_op)op), op);
  for (int type = SEAM_F64; type < TYPE_COUNT; type++)
    define_public(file, type_name((seam_type)type), type);
#define DEFINE(constant) fprintf(file, "#define %s %d\n", #constant, constant)
  DEFINE(OP_UNSIGNED_MIN);
  DEFINE(OP_UNSIGNED_MAX);
  DEFINE(FOLD_ASSIGN);
  DEFINE(FOLD_MERGE);
  DEFINE(FOLD_CHAIN);
}

static void write_fold(FILE *file, lane_type lane, int fixed_op) {
  fprintf(file, "#define CHOSEN_LANE %s\n", lane_table[lane].name);
  if (fixed_op) fprintf(file, "#define FIXED_OP %d\n", fixed_op);
  if (lane == LANE_F64 || lane == LANE_F32 || lane == LANE_NARROW) fputs("#define REAL\n", file);
  if (lane == LANE_NARROW) fputs("#define OWN_STORAGE\n", file);
  define_constants(file);
  fputs(fold_text, file);
}

char *source_of_fold(lane_type lane, int fixed_op) {
  char *text = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&text, &size);
  if (file) write_fold(file, lane, fixed_op);
  return close_text(file, &text);
}

static void write_collective(FILE *file) {
  define_constants(file);
  fputs("#define FOR_EACH_LANE(X)", file);
  for (int lane = 0; lane < LANE_COUNT; lane++)
    if (lane != LANE_NARROW) fprintf(file, " X(%d, %s)", lane, lane_table[lane].name);
  fprintf(file, "\n%s", collective_text);
}

char *source_of_collective(void) {
  char *text = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&text, &size);
  if (file) write_collective(file);
  return close_text(file, &text);
}
