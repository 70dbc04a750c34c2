/* NVRTC and hiprtc: the code of a program is the path of a shared library, cached by its source. */
#include "driver.h"

typedef struct {
  char *source;
  char path[1024];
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

int stand_in_compile(void *handle, int count, const char **options) {
  program *p = handle;
  bool may_fuse = true; /* as both compilers do unless told otherwise */
  for (int i = 0; i < count; i++)
    if (!strcmp(options[i], "--fmad=false") || !strcmp(options[i], "-ffp-contract=off"))
      may_fuse = false;
  uint64_t hash = BUILTINS_HASH;
  for (const char *c = p->source; *c; c++) hash = (hash ^ (uint8_t)*c) * 1099511628211U;
  snprintf(p->path, sizeof p->path, CACHE "/%016llx.so", (unsigned long long)hash);
  char command[4096];
  snprintf(command, sizeof command,
           "p='%s'; mkdir -p '" CACHE "'; exec 9>\"$p.lock\"; flock 9; [ -f \"$p\" ] && exec cat "
           ">/dev/null; '" COMPILER "' -x c++ -O1 -w -shared -fPIC -ffp-contract=off "
           "-fno-strict-aliasing -include '" BUILTINS "' - -o \"$p.new\" && mv \"$p.new\" \"$p\"",
           p->path);
  FILE *compiler = may_fuse ? NULL : popen(command, "w");
  if (!compiler) return COMPILATION_FAILED;
  fprintf(compiler, "%s\nDEFINE_ENTRY\n", p->source);
  if (strstr(strstr(p->source, "#line 1"), "PUBLISH")) fputs("int is_outward;\n", compiler);
  return pclose(compiler) == 0 ? 0 : COMPILATION_FAILED;
}

static const char log_text[] = "error: see the compiler's output";

int stand_in_log_size(void *p, size_t *size) { return (void)p, *size = sizeof log_text, 0; }
int stand_in_log(void *p, char *log) { return (void)p, memcpy(log, log_text, sizeof log_text), 0; }
int stand_in_code_size(void *p, size_t *size) { return *size = sizeof((program *)p)->path, 0; }

int stand_in_code(void *p, char *code) {
  memcpy(code, ((program *)p)->path, sizeof((program *)p)->path);
  return 0;
}

int nvrtcGetNumSupportedArchs(int *count) { return *count = 2, 0; }
int nvrtcGetSupportedArchs(int *list) { return list[0] = 80, list[1] = 90, 0; }
int nvrtcGetPTXSize(void *p, size_t *size) { return stand_in_code_size(p, size); }
int nvrtcGetPTX(void *p, char *code) { return stand_in_code(p, code); }
