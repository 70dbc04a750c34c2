/* The device_ops of CUDA and HIP, and what only those two can do. */
#include "device/gpu_vendor.h"
#include "device/program.h"

#include <sched.h>
#include <stdio.h>

typedef struct {
  void *module, *function;
} gpu_program;

gpu_scope gpu_enter(const device *d, bool relaxed) {
  const gpu *g = d->state;
  gpu_scope scope = {.previous = -1, .mode = GPU_RELAXED, .relaxed = relaxed};
  if ((scope.error = g->vendor->enter(g, &scope.previous))) return scope;
  if (relaxed) g->vendor->calls.swap_capture_mode(&scope.mode);
  scope.entered = g;
  return scope;
}

void gpu_leave(gpu_scope scope) {
  if (!scope.entered) return;
  if (scope.relaxed) scope.entered->vendor->calls.swap_capture_mode(&scope.mode);
  if (scope.previous >= 0) scope.entered->vendor->leave(scope.previous);
}

/* Each gives the error of a call that is a member of the vendor's table. */
#define VENDOR_CALL(d, relaxed, call)                                                              \
  __extension__({                                                                                  \
    const gpu_scope during = gpu_enter(d, relaxed);                                                \
    const int outcome = during.entered ? during.entered->vendor->call : during.error;              \
    gpu_leave(during);                                                                             \
    outcome;                                                                                       \
  })
#define CALL(d, call) VENDOR_CALL(d, true, calls.call)
#define STREAM_CALL(d, call) VENDOR_CALL(d, false, calls.call) /* one that a capture allows */

static seam_status check(const device *d, int error, const char *action) {
  if (!error) return SEAM_OK;
  return FAIL(error == GPU_OUT_OF_MEMORY ? SEAM_ERR_MEMORY : SEAM_ERR_DEVICE,
              "%s failed to %s: %s (error %d)", d->interface, action,
              ((const gpu_vendor *)d->kind->vendor)->explain(error), error);
}

bool gpu_has_devices(const gpu_vendor *vendor, int error, char reason[REASON_SIZE]) {
  int count = 0;
  if (!error) error = vendor->calls.count_devices(&count);
  if (!error && count > 0) return true;
  snprintf(reason, REASON_SIZE, "the driver finds no device%s%s", error ? ": " : "",
           error ? vendor->explain(error) : "");
  return false;
}

static seam_status attach(device *d, void *stream) {
  (void)stream;
  gpu *g = NULL;
  TRY(ALLOCATE_ZEROED(g, 1));
  const gpu_vendor *vendor = g->vendor = d->kind->vendor;
  d->state = g;
  d->streams_share_memory = true;
  int count = 0, handle = 0, error = vendor->calls.count_devices(&count);
  if (!error) error = vendor->choose(g, d->position, count);
  if (!error) error = vendor->calls.get_device(&handle, g->ordinal);
  if (!error) error = vendor->calls.get_name(d->name, sizeof d->name, handle);
  TRY(check(d, error, "open the device"));
  TRY(vendor->find_compiler(g));
  snprintf(d->compiler, sizeof d->compiler, "%d %s", g->compiler.version, g->compiler.target);
  for (const char *const *option = g->compiler.options; *option; option++) {
    const size_t used = strlen(d->compiler);
    snprintf(d->compiler + used, sizeof d->compiler - used, " %s", *option);
  }
  return SEAM_OK;
}

static void detach(device *d) { free(d->state); }

/* A kernel's fault spoils the whole context, so any stream reports it. ROCm before 6.1 answers for
 * no stream while one is being captured. */
static seam_status health(device *d) {
  const int error = CALL(d, query_stream(d->own_stream));
  return check(d, error == GPU_NOT_READY || error == GPU_CAPTURING ? 0 : error, "run queued work");
}

/* ---- Memory ---- */

/* Solvers pass the same arrays again and again, so the driver is asked about each once. Pools and
 * mapped ranges hide an array's end, so its size is not checked. */
static seam_status locate(device *d, const seam_field *f, size_t bytes, uintptr_t *address) {
  (void)bytes;
  gpu *g = d->state;
  *address = (uintptr_t)f->data + (size_t)f->offset;
  for (int i = 0; i < KNOWN_ARRAYS; i++)
    if (atomic_load_explicit(&g->known[i], memory_order_relaxed) == ~*address) return SEAM_OK;
  const gpu_scope scope = gpu_enter(d, false);
  const pointer_facts facts = g->vendor->examine((void *)*address);
  gpu_leave(scope);
  TRY(check(d, scope.error, "enter its context"));
  REQUIRE(facts.on_device || facts.managed, "it is a host pointer, not %s device memory",
          d->interface);
  REQUIRE(facts.managed || facts.ordinal == g->ordinal,
          "it is on device %d, but device %d was current when the context first used one",
          facts.ordinal, g->ordinal);
  g->known[g->nknown++ % KNOWN_ARRAYS] = ~*address;
  return SEAM_OK;
}

static bool holds(const device *d, const void *pointer) {
  const pointer_facts facts = ((const gpu_vendor *)d->kind->vendor)->examine(pointer);
  return facts.on_device && !facts.managed;
}

static seam_status allocate_memory(device *d, size_t bytes, bool pinned, device_memory *m) {
  void *memory = NULL;
  TRY(pinned ? check(d, CALL(d, allocate_pinned(&memory, bytes, 0)), "allocate pinned memory")
             : check(d, CALL(d, allocate(&memory, bytes)), "allocate device memory"));
  *m = (device_memory){memory, pinned ? memory : NULL};
  return SEAM_OK;
}

static void free_memory(device *d, device_memory m) {
  for (int i = 0; i < KNOWN_ARRAYS; i++) ((gpu *)d->state)->known[i] = 0;
  if (m.host)
    CALL(d, release_pinned(m.handle));
  else
    CALL(d, release(m.handle));
}

static void release(device *d, device_memory m) {
  CALL(d, synchronize());
  free_memory(d, m);
}

static pthread_mutex_t waiting_lock = PTHREAD_MUTEX_INITIALIZER;
static list waiting; /* the waiting_kernels of all contexts, since they may share a GPU */

void gpu_watch(waiting_kernels *k, bool watched) {
  pthread_mutex_lock(&waiting_lock);
  list_remove(&k->node);
  if (watched) list_append(&waiting, &k->node);
  pthread_mutex_unlock(&waiting_lock);
}

static bool have_ended(const waiting_kernels *k) {
  return !k->in_graph && CALL(k->device, query_stream(k->stream)) == 0 &&
         (!k->event || CALL(k->device, query_event(k->event)) == 0);
}

/* Both vendors' frees may wait for all running kernels. The relaxed mode allows them while
 * another stream records a graph, which an explicit synchronisation would end. */
static bool release_idle(device *d, device_memory m) {
  pthread_mutex_lock(&waiting_lock);
  list *node = list_first(&waiting);
  while (node && have_ended(ITEM_OF(node, waiting_kernels, node))) node = list_next(&waiting, node);
  pthread_mutex_unlock(&waiting_lock);
  if (!node) free_memory(d, m);
  return !node;
}

static seam_status copy(device *d, void *stream, const device_copy *c) {
  char *there = (char *)c->handle + c->offset, *here = c->pinned.host + c->pinned_offset;
  return check(d,
               c->to_device ? STREAM_CALL(d, upload(there, here, c->bytes, stream))
                            : STREAM_CALL(d, download(here, there, c->bytes, stream)),
               "copy");
}

seam_status gpu_drain(device *d) { return check(d, CALL(d, synchronize()), "run queued work"); }

seam_status gpu_clear(device *d, void *memory, size_t bytes) {
  TRY(check(d, CALL(d, fill(memory, 0, bytes, d->own_stream)), "clear memory"));
  return d->ops->finish(d, d->own_stream);
}

seam_status ipc_export(device *d, ipc_memory *m, size_t bytes) {
  void *memory = NULL;
  bytes = round_up(bytes, IPC_ALIGNMENT);
  TRY(check(d, VENDOR_CALL(d, true, allocate_coherent(&memory, bytes)), "allocate shared memory"));
  TRY(gpu_clear(d, m->memory = memory, bytes));
  return check(d, CALL(d, get_handle(&m->handle, memory)), "share memory");
}

seam_status ipc_import(device *d, ipc_memory *m, int peer, const ipc_handle *handle) {
  const unsigned flag = ((gpu *)d->state)->vendor->lazy_peer_access;
  void *mapped = NULL;
  TRY(check(d, CALL(d, open_handle(&mapped, *handle, flag)), "map another rank's memory"));
  m->peers[peer] = mapped;
  return SEAM_OK;
}

void ipc_unmap(device *d, ipc_memory *m) {
  for (void **peer = m->peers; peer < m->peers + MOST_MAPPED_PEERS; *peer++ = NULL)
    if (*peer) CALL(d, close_handle(*peer));
}

void ipc_free(device *d, ipc_memory *m) {
  if (m->memory) d->ops->release(d, (device_memory){.handle = m->memory});
}

seam_status gpu_identify(device *d, char id[GPU_ID_SIZE]) {
  memset(id, 0, GPU_ID_SIZE);
  return check(d, CALL(d, get_bus(id, GPU_ID_SIZE, ((gpu *)d->state)->ordinal)),
               "identify the device");
}

/* ---- Kernels ---- */

static seam_status build(const rtc_compiler *c, void *program, binary *code, char **log) {
  const char *all[16] = {c->target};
  int count = *c->target ? 1 : 0;
  for (const char *const *option = c->options; *option; option++) all[count++] = *option;
  int error = c->calls.compile(program, count, all);
  size_t size = 0;
  c->calls.log_size(program, &size);
  TRY(ALLOCATE_ZEROED(*log, size + 1));
  if (size > 0) c->calls.log(program, *log);
  if (!error) error = c->calls.code_size(program, &code->size);
  if (error || code->size == 0) return device_compile_failure(error, *log);
  TRY(ALLOCATE(code->bytes, code->size));
  error = c->calls.code(program, code->bytes);
  return error ? device_compile_failure(error, *log) : SEAM_OK;
}

seam_status rtc_compile(const rtc_compiler *c, const char *source, binary *code, char **log) {
  void *program = NULL;
  const int error = c->calls.create(&program, source, "seam.cu", 0, NULL, NULL);
  if (error) return FAIL(SEAM_ERR_DEVICE, "the kernel compiler did not start (error %d)", error);
  const seam_status status = build(c, program, code, log);
  c->calls.destroy(&program);
  return status;
}

static void discard(device *d, void *program) {
  gpu_program *p = program;
  if (p->module) CALL(d, unload_module(p->module));
  free(p);
}

static seam_status load_code(device *d, binary code, void **program) {
  gpu_program *p = NULL;
  TRY(ALLOCATE_ZEROED(p, 1));
  int error = CALL(d, load_module(&p->module, code.bytes));
  if (error) p->module = NULL;
  if (!error) error = CALL(d, get_function(&p->function, p->module, "run"));
  if (error)
    discard(d, p);
  else
    *program = p;
  return check(d, error, "load a kernel");
}

/* hiprtc compiles for the current device. */
static seam_status compile(device *d, const char *source, void **program, binary *code) {
  const gpu *g = d->state;
  char *log = NULL;
  const gpu_scope scope = gpu_enter(d, true);
  TRY(check(d, scope.error, "enter its context"));
  const seam_status status = rtc_compile(&g->compiler, source, code, &log);
  gpu_leave(scope);
  free(log);
  return status == SEAM_OK ? load_code(d, *code, program) : status;
}

static seam_status launch(device *d, void *stream, void *program, const kernel_launch *k) {
  void *arguments[MOST_KERNEL_MEMORY + 1];
  for (int i = 0; i < k->nmemory; i++) arguments[i] = (void *)&k->memory[i];
  arguments[k->nmemory] = (void *)k->constants;
  const int error =
      STREAM_CALL(d, launch(((gpu_program *)program)->function, (unsigned)k->blocks, 1, 1,
                            SEAM_BLOCK_THREADS, 1, 1, 0, stream, arguments, NULL));
  return check(d, error, "launch a kernel");
}

/* ---- Streams and events ---- */

static seam_status create_stream(device *d, void **stream) {
  int lowest = 0, highest = 0, error = CALL(d, get_priorities(&lowest, &highest));
  if (!error) error = CALL(d, create_stream(stream, GPU_NON_BLOCKING, highest));
  return check(d, error, "create a stream");
}

static void destroy_stream(device *d, void *stream) { CALL(d, destroy_stream(stream)); }

static seam_status inspect_stream(device *d, void *stream, bool *capturing) {
  int state = GPU_NOT_CAPTURING;
  TRY(check(d, STREAM_CALL(d, is_capturing(stream, &state)), "use the stream"));
  *capturing = state != GPU_NOT_CAPTURING;
  return SEAM_OK;
}

static seam_status record(device *d, void *stream, void **event) {
  if (!*event) TRY(check(d, CALL(d, create_event(event, GPU_NO_TIMING)), "create an event"));
  return check(d, STREAM_CALL(d, record(*event, stream)), "record an event");
}

static seam_status await(device *d, void *stream, void *event) {
  return check(d, STREAM_CALL(d, await(stream, event, 0)), "order two streams");
}

static seam_status query(device *d, void *event, bool *done) {
  const int error = CALL(d, query_event(event));
  *done = error != GPU_NOT_READY;
  return check(d, *done ? error : 0, "run queued work");
}

static void destroy_event(device *d, void *event) { CALL(d, destroy_event(event)); }

/* By an event: while any stream is being captured, ROCm before 6.1 synchronises with none, even in
 * the relaxed mode. */
static seam_status finish(device *d, void *stream) {
  void *event = NULL;
  bool done = false;
  seam_status status = record(d, stream, &event);
  while (status == SEAM_OK && (status = query(d, event, &done)) == SEAM_OK && !done) sched_yield();
  if (event) destroy_event(d, event);
  return status;
}

const device_ops gpu_ops = {.attach = attach,
                            .detach = detach,
                            .health = health,
                            .locate = locate,
                            .holds = holds,
                            .allocate = allocate_memory,
                            .release = release,
                            .release_idle = release_idle,
                            .copy = copy,
                            .compile = compile,
                            .load_code = load_code,
                            .discard = discard,
                            .launch = launch,
                            .create_stream = create_stream,
                            .destroy_stream = destroy_stream,
                            .inspect_stream = inspect_stream,
                            .finish = finish,
                            .record = record,
                            .await = await,
                            .query = query,
                            .destroy_event = destroy_event};
