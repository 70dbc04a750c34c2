/* NVRTC and hiprtc: the code of a program is the path of a shared library, cached by its source. */
#include "driver.h"

typedef struct {
  char *source;
  char path[PATH_SIZE];
} program;

enum { COMPILATION_FAILED = 6 };

int stand_in_create(void **made, const char *source, const char *name, int nheaders,
                    const char **headers, const char **names) {
  (void)name, (void)nheaders, (void)headers, (void)names;
  program *p = *made = calloc(1, sizeof *p);
  p->source = strdup(source);
  return 0;
}

int stand_in_destroy(void **p) {
  free(((program *)*p)->source);
  free(*p);
  return 0;
}

bool stand_in_build(const char *source, const char *flags, char path[PATH_SIZE]) {
  const char *code = strchr(source, '\n'); /* the first line only names the device */
  uint64_t hash = BUILTINS_HASH + strlen(flags);
  for (const char *c = code; *c; c++) hash = (hash ^ (uint8_t)*c) * 1099511628211U;
  snprintf(path, PATH_SIZE, CACHE "/%016llx.so", (unsigned long long)hash);
  stand_in.compilations++;
  if (access(path, F_OK) == 0) return true;
  char command[4096];
  snprintf(command, sizeof command,
           "p='%s'; mkdir -p '" CACHE "'; exec 9>\"$p.lock\"; flock 9; [ -f \"$p\" ] && exec cat "
           ">/dev/null; '" COMPILER "' -x c++ -std=c++17 -O1 -w -shared -fPIC -ffp-contract=off %s "
           "-fno-strict-aliasing -fsanitize=alignment -fno-sanitize-recover -include '" BUILTINS
           "' - -o \"$p.new\" && mv \"$p.new\" \"$p\"",
           path, flags);
  FILE *compiler = popen(command, "w");
  if (!compiler) return false;
  fprintf(compiler, "%s\nDEFINE_ENTRY\n", code);
  if (strstr(code, "PUBLISH")) fputs("int is_outward;\n", compiler);
  return pclose(compiler) == 0;
}

int stand_in_compile(void *handle, int count, const char **options) {
  program *p = handle;
  bool may_fuse = true; /* as both compilers do unless told otherwise */
  for (int i = 0; i < count; i++)
    if (!strcmp(options[i], "--fmad=false") || !strcmp(options[i], "-ffp-contract=off"))
      may_fuse = false;
  return !may_fuse && stand_in_build(p->source, "", p->path) ? 0 : COMPILATION_FAILED;
}

static const char log_text[] = "error: see the compiler's output";

int stand_in_log_size(void *p, size_t *size) { return (void)p, *size = sizeof log_text, 0; }
int stand_in_log(void *p, char *log) { return (void)p, memcpy(log, log_text, sizeof log_text), 0; }
int stand_in_code_size(void *p, size_t *size) { return *size = sizeof((program *)p)->path, 0; }

int stand_in_code(void *p, char *code) {
  memcpy(code, ((program *)p)->path, sizeof((program *)p)->path);
  return 0;
}

int nvrtcVersion(int *major, int *minor) { return *major = 13, *minor = 0, 0; }
int nvrtcGetNumSupportedArchs(int *count) { return *count = 2, 0; }
int nvrtcGetSupportedArchs(int *list) { return list[0] = 80, list[1] = 90, 0; }
int nvrtcGetPTXSize(void *p, size_t *size) { return stand_in_code_size(p, size); }
int nvrtcGetPTX(void *p, char *code) { return stand_in_code(p, code); }
