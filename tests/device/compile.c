/* Compiles kernels for a device that is not here, through Seam's own calls to the compiler.
 * Usage: device_compile WHAT HOW TARGET...
 *
 * WHAT is `all`; `first`, for the one that a context starts with; or `hot`, which also checks those
 * kernels' registers and spills in the compiler's own report. HOW is `nvrtc` or `hiprtc`, with
 * architectures, or `pipe`, with commands that read the source and stand for devices without f64.
 */
#include "device/fold.h"
#include "device/gpu_vendor.h"
#include "device/program.h"

#include "../../bench/device/kernels.h"

#include <stdio.h>

enum { SKIPPED = 77, LEAN_REGISTERS = 32 };

static const char *how, *target;
static rtc_compiler compiler;
static binary code;
static char *report;
static int compiled;

static bool is(const char *text, const char *word) { return strcmp(text, word) == 0; }

static seam_status find_compiler(void) {
  char reason[REASON_SIZE];
  if (is(how, "pipe")) return SEAM_OK;
  if (!(is(how, "nvrtc") ? cuda_load_compiler : hip_load_compiler)(reason))
    return FAIL(SEAM_ERR_UNAVAILABLE, "skipped, since %s", reason);
  if (is(how, "nvrtc")) return cuda_compiler((int)strtol(target, NULL, 10), &compiler);
  hip_compiler(target, &compiler);
  return SEAM_OK;
}

/* Leaves the code and the report until the next call. */
static seam_status compile(const char *source) {
  char *text = source_with_prelude(&(device){.interface = how}, source);
  free(code.bytes);
  free(report);
  code.bytes = report = NULL;
  seam_status status = SEAM_OK;
  if (is(how, "pipe")) {
    FILE *command = popen(target, "w");
    fputs(text, command);
    if (pclose(command) != 0) status = FAIL(SEAM_ERR_DEVICE, "the compiler failed");
  } else {
    status = rtc_compile(&compiler, text, &code, &report);
  }
  free(text);
  compiled++;
  return status;
}

static seam_status compile_own(const char *text) {
  char *source = source_with_constants(text);
  const seam_status status = compile(source);
  free(source);
  return status;
}

static seam_status compile_fold(fold_variant v) {
  char *source = source_of_fold(v);
  const seam_status status = compile_own(source);
  free(source);
  return status ? FAIL(status, "lane %d, kind %d: %s", v.lane, v.kind, error_text()) : SEAM_OK;
}

static seam_status compile_all(void) {
  const device traits = {.interface = how, .lacks_f64 = is(how, "pipe")};
  int refused = 0;
  for (lane_type lane = 0; lane < LANE_COUNT; lane++) {
    if (device_check_kernel(&traits, &(kernel){.lane = lane, .op = SEAM_PROD}) != SEAM_OK) {
      refused += strstr(error_text(), "has no f64") != NULL;
      continue;
    }
    const fold_kind own = GREATER(fold_kind_of(lane, SEAM_SUM), fold_kind_of(lane, SEAM_REPLACE));
    TRY(compile_fold((fold_variant){lane, FOLD_ANY_OP, !traits.lacks_f64 && lane % 2}));
    if (own != FOLD_ANY_OP) TRY(compile_fold((fold_variant){lane, own, false}));
    for (fold_kind kind = FOLD_SUM_TILES; own == FOLD_SUM && kind < FOLD_KINDS; kind++)
      TRY(compile_fold((fold_variant){lane, kind, false}));
  }
  REQUIRE(refused == (traits.lacks_f64 ? 3 : 0), "%d lane types were refused", refused);
  if (traits.lacks_f64) return SEAM_OK;
  const char *const others[] = {COPY_KERNEL, GATHER_KERNEL, SCATTER_KERNEL, FUSED_KERNEL(2048),
                                moves_text,  slots_text,    heartbeat_text};
  for (size_t i = 0; i < COUNT_OF(others); i++) TRY(compile(others[i]));
  TRY(compile_own(collective_text));
  return compile_own(dot_text);
}

/* The number before some words of ptxas's report, or -1. */
static long ptxas_says(const char *words) {
  const char *at = strstr(report, words);
  while (at && at > report && at[-1] != ' ') at--;
  return at ? strtol(at, NULL, 10) : -1;
}

/* A number in the MessagePack notes of an AMD code object, or -1. Only small ones take a byte. */
static long notes_say(const char *key) {
  const uint8_t *at = memmem(code.bytes, code.size, key, strlen(key));
  return at ? at[strlen(key)] : -1;
}

static seam_status check_hot(const char *name, fold_variant v) {
  TRY(compile_fold(v));
  const bool nvidia = is(how, "nvrtc");
  const long registers = nvidia ? ptxas_says(" registers") : notes_say(".vgpr_count");
  const long spills = nvidia ? ptxas_says(" bytes spill stores") : notes_say(".vgpr_spill_count");
  const long stack =
      nvidia ? ptxas_says(" bytes stack frame") : notes_say(".private_segment_fixed_size");
  printf("%s %s: %s of %s: %ld registers, spills %ld, stack %ld\n", how, target, name,
         lane_table[v.lane].name, registers, spills, stack);
  REQUIRE(registers > 0 && spills == 0 && stack == 0, "the %s is not all in registers", name);
  REQUIRE(!nvidia || v.kind != FOLD_SUM_TILES || registers <= LEAN_REGISTERS,
          "the %s takes more than %d registers", name, LEAN_REGISTERS);
  return SEAM_OK;
}

static seam_status check_all_hot(void) {
  const char *verbose[16] = {"--ptxas-options=-v"};
  for (int i = 0; compiler.options[i]; i++) verbose[i + 1] = compiler.options[i];
  if (is(how, "nvrtc")) compiler.options = verbose;
  TRY(check_hot("local sum", (fold_variant){LANE_F64, FOLD_SUM_TILES, false}));
  TRY(check_hot("local sum", (fold_variant){LANE_F32, FOLD_SUM_TILES, false}));
  TRY(check_hot("local sum of triples", (fold_variant){LANE_F64, FOLD_SUM_TILES + 2, false}));
  TRY(check_hot("halo sum", (fold_variant){LANE_F64, FOLD_SUM, false}));
  TRY(check_hot("halo sum with ipc", (fold_variant){LANE_F64, FOLD_SUM, true}));
  return check_hot("copy", (fold_variant){LANE_U64, FOLD_REPLACE, false});
}

static seam_status run(const char *what) {
  TRY(find_compiler());
  if (is(what, "first")) return compile_fold((fold_variant){LANE_F32, FOLD_SUM_TILES, false});
  return is(what, "hot") ? check_all_hot() : compile_all();
}

int main(int argc, char **argv) {
  for (int i = 3; i < argc; i++) {
    how = argv[2];
    target = argv[i];
    compiled = 0;
    const seam_status status = run(argv[1]);
    if (status != SEAM_OK) {
      printf("%s %s: %s\n", how, target, error_text());
      return status == SEAM_ERR_UNAVAILABLE ? SKIPPED : EXIT_FAILURE;
    }
    printf("%s %s: %d kernels\n", how, target, compiled);
  }
  return argc < 4;
}
