#include "device/program.h"

#include <stdarg.h>
#include <stdio.h>

typedef struct program {
  struct program *next;
  void *handle;
  char source[];
} program;

char *source_format(const char *format, ...) {
  char *text = NULL;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  if (length < 0) error_describe("out of memory for a kernel's source");
  return length < 0 ? NULL : text;
}

#define CONSTANTS(X)                                                                               \
  FOR_EACH_LANE_OP(X) FOR_EACH_TYPE(X) X(FOLD_ASSIGN, ) X(FOLD_MERGE, ) X(FOLD_CHAIN, )
#define DEFINITION(name, ...) "#define " #name " %d\n"
#define LANE_ROW(name, type, ...) " X(%d, " #type ")"
#define VALUE(name, ...) name,

char *source_with_constants(const char *text) {
  return source_format(
      CONSTANTS(DEFINITION) "#define FOR_EACH_LANE(X)" FOR_EACH_LANE_TYPE(LANE_ROW) "\n%s",
      CONSTANTS(VALUE) FOR_EACH_LANE_TYPE(VALUE) text);
}

/* The first comment names the device and the compiler, so the text is also the cache's key. */
char *source_with_prelude(const device *d, const char *source) {
  return source_format("/* %s: %s: %s */\n#define BLOCK_THREADS %d\n%s#line 1\n%s\n", d->interface,
                       d->name, d->compiler, SEAM_BLOCK_THREADS, prelude_text, source);
}

static seam_status load_or_compile(device *d, const char *text, void **handle) {
  binary code = d->ops->load_code ? cache_read(text) : (binary){0};
  const bool loaded = code.bytes && d->ops->load_code(d, code, handle) == SEAM_OK;
  free(code.bytes);
  if (loaded) return SEAM_OK;
  code = (binary){0};
  const seam_status status = d->ops->compile(d, text, handle, &code);
  if (status == SEAM_OK) cache_write(text, code);
  free(code.bytes);
  return status;
}

static seam_status add_program(device *d, const char *source) {
  char *text = source_with_prelude(d, source);
  const size_t size = strlen(source) + 1;
  program *p = text ? allocate(1, sizeof *p + size) : NULL;
  const seam_status status = p ? load_or_compile(d, text, &p->handle) : SEAM_ERR_MEMORY;
  free(text);
  if (status != SEAM_OK) return free(p), status;
  memcpy(p->source, source, size);
  p->next = d->programs;
  d->programs = p;
  return SEAM_OK;
}

seam_status device_program(device *d, const char *source, void **handle) {
  pthread_mutex_lock(&d->lock);
  const program *p = d->programs;
  while (p && strcmp(p->source, source) != 0) p = p->next;
  const seam_status status = p ? SEAM_OK : add_program(d, source);
  if (status == SEAM_OK) *handle = (p ? p : d->programs)->handle;
  pthread_mutex_unlock(&d->lock);
  return status;
}

seam_status device_own_program(device *d, const char *text, void **handle) {
  char *source = text ? source_with_constants(text) : NULL;
  const seam_status status = source ? device_program(d, source, handle) : SEAM_ERR_MEMORY;
  free(source);
  return status;
}

void device_discard_programs(device *d) {
  for (program *p = NULL; (p = d->programs); free(p)) {
    d->programs = p->next;
    d->ops->discard(d, p->handle);
  }
}

seam_status device_compile_failure(int error, const char *log) {
  const char *first = strstr(log, "error");
  while (first && first > log && first[-1] != '\n') first--;
  return FAIL(SEAM_ERR_DEVICE, "a kernel did not compile (error %d): %s", error,
              first ? first : log);
}
