#include "device/source.h"

#include <stdio.h>

/* The kernels, with what they include, which the build embeds. */
extern const char prelude_text[], fold_text[], sum_text[], slot_steps_text[], collective_text[],
    dot_text[];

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

fold_kind source_kind(lane_type lane, int op) {
  if ((lane == LANE_F64 || lane == LANE_F32) && op == SEAM_SUM) return FOLD_SUM;
  return (lane == LANE_U64 || lane == LANE_U32) && op == SEAM_REPLACE ? FOLD_REPLACE : FOLD_ANY_OP;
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

static void write_fold(FILE *file, fold_variant v) {
  const lane_type lane = v.lane;
  if (v.kind == FOLD_SUM_IN_PLACE) {
    fprintf(file, "#define LANE %s\n%s", lane == LANE_F64 ? "double" : "float", sum_text);
    return;
  }
  if (v.may_swap) fprintf(file, "#define SWAPS_SLOTS\n%s", slot_steps_text);
  fprintf(file, "#define CHOSEN_LANE %s\n", lane_table[lane].name);
  if (v.kind != FOLD_ANY_OP)
    fprintf(file, "#define FIXED_OP %d\n", v.kind == FOLD_SUM ? SEAM_SUM : SEAM_REPLACE);
  if (lane == LANE_F64 || lane == LANE_F32 || lane == LANE_NARROW) fputs("#define REAL\n", file);
  if (lane == LANE_NARROW) fputs("#define OWN_STORAGE\n", file);
  define_constants(file);
  fputs(fold_text, file);
}

char *source_of_fold(fold_variant v) {
  char *text = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&text, &size);
  if (file) write_fold(file, v);
  return close_text(file, &text);
}

static void write_with_arithmetic(FILE *file, const char *kernel_text) {
  define_constants(file);
  fputs("#define FOR_EACH_LANE(X)", file);
  for (int lane = 0; lane < LANE_COUNT; lane++)
    if (lane != LANE_NARROW) fprintf(file, " X(%d, %s)", lane, lane_table[lane].name);
  fprintf(file, "\n%s", kernel_text);
}

static char *source_with_arithmetic(const char *kernel_text) {
  char *text = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&text, &size);
  if (file) write_with_arithmetic(file, kernel_text);
  return close_text(file, &text);
}

char *source_of_collective(void) { return source_with_arithmetic(collective_text); }
char *source_of_dot(void) { return source_with_arithmetic(dot_text); }
