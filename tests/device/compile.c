/* Compiles every kernel for a device that is not here, through Seam's own calls to the compiler.
 * Usage: device_compile nvrtc ARCHITECTURE... | hiprtc ARCHITECTURE... | pipe COMMAND...
 * A command gets the source on its standard input, and stands for a device without f64. */
#include "device/fold.h"
#include "device/gpu.h"
#include "device/source.h"

#include "../../bench/device/kernels.h"

#include <stdio.h>

enum { SKIPPED = 77 };

static rtc_compiler compiler;

static seam_status find_compiler(const char *how, const char *target) {
  char reason[OBSTACLE_SIZE];
  const bool nvidia = strcmp(how, "nvrtc") == 0;
  if (strcmp(how, "pipe") == 0) return SEAM_OK;
  if (!(nvidia ? cuda_load_compiler : hip_load_compiler)(reason))
    return FAIL(SEAM_ERR_UNAVAILABLE, "skipped: %s", reason);
  if (nvidia) return cuda_compiler((int)strtol(target, NULL, 10), &compiler);
  hip_compiler(target, &compiler);
  return SEAM_OK;
}

static seam_status compile(const char *how, const char *target, const char *source) {
  char *text = source_with_prelude(&(device){.interface = how}, source), *log = NULL;
  binary code = {0};
  seam_status status = SEAM_OK;
  if (strcmp(how, "pipe") != 0) {
    status = rtc_compile(&compiler, text, &code, &log);
  } else {
    FILE *command = popen(target, "w");
    fputs(text, command);
    if (pclose(command) != 0) status = FAIL(SEAM_ERR_DEVICE, "the compiler failed");
  }
  free(text);
  free(code.bytes);
  free(log);
  return status;
}

static seam_status compile_all(const char *how, const char *target) {
  const device traits = {.interface = how, .lacks_f64 = strcmp(how, "pipe") == 0};
  TRY(find_compiler(how, target));
  int compiled = 0, refused = 0;
  for (lane_type lane = 0; lane < LANE_COUNT; lane++) {
    if (device_check_kernel(&traits, &(kernel){.lane = lane, .op = SEAM_PROD}) != SEAM_OK) {
      refused += strstr(error_text(), "has no f64") != NULL;
      continue;
    }
    for (int op = 0; op < LANE_OP_COUNT; op++) {
      if (source_fixed_op(lane, op) != op) continue;
      char *source = source_of_fold(lane, op);
      const seam_status status = compile(how, target, source);
      free(source);
      if (status != SEAM_OK) return FAIL(status, "lane %d, op %d: %s", lane, op, error_text());
      compiled++;
    }
  }
  REQUIRE(refused == (traits.lacks_f64 ? 3 : 0), "%d lane types were refused", refused);
  char *collective = source_of_collective();
  const char *const others[] = {COPY_KERNEL, GATHER_KERNEL, SCATTER_KERNEL, FUSED_KERNEL(2048),
                                collective,  moves_text,    slots_text,     tick_text};
  seam_status status = SEAM_OK;
  for (size_t i = 0; i < COUNT_OF(others) && !traits.lacks_f64 && !status; i++, compiled++)
    status = compile(how, target, others[i]);
  free(collective);
  TRY(status);
  printf("%s %s: %d kernels\n", how, target, compiled);
  return SEAM_OK;
}

int main(int argc, char **argv) {
  for (int i = 2; i < argc; i++) {
    const seam_status status = compile_all(argv[1], argv[i]);
    if (status == SEAM_OK) continue;
    printf("%s %s: %s\n", argv[1], argv[i], error_text());
    return status == SEAM_ERR_UNAVAILABLE ? SKIPPED : EXIT_FAILURE;
  }
  return argc < 3;
}
