#include "device/gpu.h"

#include <stdio.h>

typedef struct {
  void *module, *function;
} gpu_program;

visit gpu_enter(const gpu *g) {
  visit v = {.mode = GPU_RELAXED};
  v.error = g->vendor->enter(g, &v.previous);
  if (!v.error) g->vendor->calls.swap_capture_mode(&v.mode);
  return v;
}

void gpu_leave(const gpu *g, visit v) {
  if (v.error) return;
  g->vendor->calls.swap_capture_mode(&v.mode);
  g->vendor->leave(g, v.previous);
}

seam_status gpu_judge(const device *d, int error, const char *action) {
  if (!error) return SEAM_OK;
  return FAIL(error == GPU_OUT_OF_MEMORY ? SEAM_ERR_MEMORY : SEAM_ERR_DEVICE,
              "%s failed to %s: %s (error %d)", d->interface, action,
              ((const gpu *)d->state)->vendor->explain(error), error);
}

void gpu_count_devices(const gpu_vendor *vendor, int error, char obstacle[OBSTACLE_SIZE]) {
  int count = 0;
  if (!error) error = vendor->calls.count_devices(&count);
  if (error || count == 0)
    snprintf(obstacle, OBSTACLE_SIZE, "the driver finds no device%s%s", error ? ": " : "",
             error ? vendor->explain(error) : "");
}

seam_status gpu_attach(device *d, const gpu_vendor *vendor) {
  gpu *g = NULL;
  TRY(ALLOCATE_ZEROED(g, 1));
  g->vendor = vendor;
  d->state = g;
  d->streams_share_memory = true;
  TRY(gpu_judge(d, vendor->choose(g, d->place), "open the device"));
  int handle = 0;
  TRY(gpu_judge(d, vendor->calls.get_device(&handle, g->ordinal), "open the device"));
  return gpu_judge(d, vendor->calls.get_name(d->name, sizeof d->name, handle), "name the device");
}

void gpu_detach(device *d) {
  gpu *g = d->state;
  if (g->retained) g->vendor->forget(g);
  free(g);
}

/* A kernel's fault spoils the whole context, so any stream reports it. */
seam_status gpu_health(device *d) {
  const int error = CALL(d, query_stream(d->service));
  return gpu_judge(d, error == GPU_NOT_READY ? 0 : error, "run queued work");
}

seam_status gpu_locate(device *d, const seam_field *f, size_t bytes, uintptr_t *address) {
  (void)bytes; /* pools and mapped ranges hide an array's end */
  const gpu *g = d->state;
  *address = (uintptr_t)f->data + (size_t)f->offset;
  const visit v = gpu_enter(g);
  const pointer_facts facts = g->vendor->examine((char *)f->data + f->offset);
  gpu_leave(g, v);
  TRY(gpu_judge(d, v.error, "enter its context"));
  REQUIRE(facts.on_device || facts.managed, "it is a host pointer, not %s device memory",
          d->interface);
  REQUIRE(facts.managed || facts.ordinal == g->ordinal,
          "it is on device %d, but device %d was current when the context first used one",
          facts.ordinal, g->ordinal);
  return SEAM_OK;
}

seam_status gpu_allocate(device *d, size_t bytes, bool pinned, device_memory *m) {
  *m = (device_memory){0};
  if (!pinned) return gpu_judge(d, CALL(d, allocate(&m->handle, bytes)), "allocate device memory");
  TRY(gpu_judge(d, CALL(d, allocate_pinned(&m->handle, bytes, 0)), "allocate pinned memory"));
  m->host = m->handle;
  return SEAM_OK;
}

void gpu_release(device *d, device_memory m) {
  CALL(d, synchronize());
  if (m.host)
    CALL(d, release_pinned(m.handle));
  else
    CALL(d, release(m.handle));
}

seam_status gpu_copy(device *d, void *stream, const device_copy *c) {
  char *there = (char *)c->handle + c->offset, *here = c->pinned.host + c->pinned_offset;
  if (c->to_device) return gpu_judge(d, CALL(d, upload(there, here, c->bytes, stream)), "upload");
  return gpu_judge(d, CALL(d, download(here, there, c->bytes, stream)), "download");
}

static seam_status report_log(const rtc_calls *rtc, void *program, int error) {
  size_t size = 0;
  char *log = NULL;
  rtc->log_size(program, &size);
  TRY(ALLOCATE_ZEROED(log, size + 1));
  if (size > 0) rtc->log(program, log);
  return device_compile_failure(error, log);
}

static seam_status build(const rtc_calls *rtc, void *program, const char *const *options,
                         char **code) {
  int count = 0;
  while (options[count]) count++;
  size_t size = 0;
  int error = rtc->compile(program, count, (const char **)options);
  if (!error) error = rtc->code_size(program, &size);
  if (error || size == 0) return report_log(rtc, program, error);
  TRY(ALLOCATE(*code, size));
  error = rtc->code(program, *code);
  return error ? report_log(rtc, program, error) : SEAM_OK;
}

seam_status rtc_compile(const rtc_calls *rtc, const char *source, const char *const *options,
                        char **code) {
  void *program = NULL;
  const int error = rtc->create(&program, source, "seam.cu", 0, NULL, NULL);
  if (error) return FAIL(SEAM_ERR_DEVICE, "the kernel compiler did not start (error %d)", error);
  const seam_status status = build(rtc, program, options, code);
  rtc->destroy(&program);
  return status;
}

static seam_status load(device *d, const char *source, gpu_program *p) {
  const gpu *g = d->state;
  char *code = NULL;
  const visit v = gpu_enter(g);
  seam_status status = gpu_judge(d, v.error, "enter its context");
  if (status == SEAM_OK) status = g->vendor->build(g, source, &code);
  gpu_leave(g, v);
  if (status == SEAM_OK)
    status = gpu_judge(d, CALL(d, load_module(&p->module, code)), "load a kernel");
  free(code);
  TRY(status);
  return gpu_judge(d, CALL(d, get_function(&p->function, p->module, "run")), "find a kernel");
}

seam_status gpu_compile(device *d, const char *source, void **program) {
  gpu_program *p = NULL;
  TRY(ALLOCATE_ZEROED(p, 1));
  const seam_status status = load(d, source, p);
  if (status == SEAM_OK)
    *program = p;
  else
    gpu_discard(d, p);
  return status;
}

void gpu_discard(device *d, void *program) {
  gpu_program *p = program;
  if (p->module) CALL(d, unload_module(p->module));
  free(p);
}

seam_status gpu_launch(device *d, void *stream, void *program, const seam_kernel *k) {
  seam_kernel copy = *k;
  void *arguments[] = {copy.memory, copy.memory + 1, copy.memory + 2, copy.memory + 3,
                       copy.numbers};
  const int error = CALL(d, launch(((gpu_program *)program)->function, (unsigned)k->blocks, 1, 1,
                                   SEAM_BLOCK_THREADS, 1, 1, 0, stream, arguments, NULL));
  return gpu_judge(d, error, "launch a kernel");
}

seam_status gpu_create_stream(device *d, void **stream) {
  int lowest = 0, highest = 0;
  TRY(gpu_judge(d, CALL(d, get_priorities(&lowest, &highest)), "create a stream"));
  return gpu_judge(d, CALL(d, create_stream(stream, GPU_NON_BLOCKING, highest)), "create a stream");
}

void gpu_destroy_stream(device *d, void *stream) { CALL(d, destroy_stream(stream)); }

seam_status gpu_inspect_stream(device *d, void *stream, bool *capturing) {
  int state = GPU_NOT_CAPTURING;
  TRY(gpu_judge(d, CALL(d, is_capturing(stream, &state)), "use the stream"));
  *capturing = state != GPU_NOT_CAPTURING;
  return SEAM_OK;
}

seam_status gpu_finish(device *d, void *stream) {
  return gpu_judge(d, CALL(d, finish(stream)), "run queued work");
}

seam_status gpu_record(device *d, void *stream, void **event) {
  if (!*event) TRY(gpu_judge(d, CALL(d, create_event(event, GPU_NO_TIMING)), "create an event"));
  return gpu_judge(d, CALL(d, record(*event, stream)), "record an event");
}

seam_status gpu_await(device *d, void *stream, void *event) {
  return gpu_judge(d, CALL(d, await(stream, event, 0)), "order two streams");
}

seam_status gpu_query(device *d, void *event, bool *done) {
  const int error = CALL(d, query_event(event));
  *done = error != GPU_NOT_READY;
  return gpu_judge(d, *done ? error : 0, "run queued work");
}

void gpu_destroy_event(device *d, void *event) { CALL(d, destroy_event(event)); }
