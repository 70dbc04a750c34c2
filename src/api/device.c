/* The context's device, for callers. */
#include "api/context.h"
#include "device/program.h"

#include <inttypes.h>

seam_status context_ready_device(seam_ctx *ctx, void *stream) {
  REQUIRE(ctx, "the context is NULL");
  REQUIRE(ctx->device, "the context has no device; create it with an option such as device=cuda");
  return device_ready(ctx->device, stream);
}

static seam_status use(seam_ctx *ctx, const seam_call *call, device_stream *stream) {
  TRY(check_call(call));
  void *given = call ? call->stream : NULL;
  TRY(context_ready_device(ctx, given));
  return device_use(ctx->device, given, stream);
}

seam_status seam_ctx_set_stream(seam_ctx *ctx, void *stream) {
  TRY(context_ready_device(ctx, stream));
  device_stream checked;
  if (stream) TRY(device_use(ctx->device, stream, &checked));
  ctx->device->chosen = stream;
  return SEAM_OK;
}

seam_status seam_ctx_device(seam_ctx *ctx, seam_device_info *info) {
  REQUIRE(info, "info is NULL");
  TRY(context_ready_device(ctx, NULL));
  const device *d = ctx->device;
  *info = (seam_device_info){.kind = d->interface,
                             .name = d->name,
                             .stream = d->chosen ? d->chosen : d->stream,
                             .has_f64 = !d->lacks_f64};
  return SEAM_OK;
}

seam_status seam_device_allocate(seam_ctx *ctx, int64_t bytes, void **memory) {
  REQUIRE(memory, "memory is NULL");
  *memory = NULL;
  REQUIRE(bytes >= 0, "bytes is negative: %" PRId64, bytes);
  TRY(context_ready_device(ctx, NULL));
  device_memory m = {0};
  if (bytes > 0) TRY(ctx->device->ops->allocate(ctx->device, (size_t)bytes, false, &m));
  *memory = m.handle;
  return SEAM_OK;
}

seam_status seam_device_free(seam_ctx *ctx, void **memory) {
  if (!memory || !*memory) return SEAM_OK;
  TRY(context_ready_device(ctx, NULL));
  ctx->device->ops->release(ctx->device, (device_memory){.handle = *memory});
  *memory = NULL;
  return SEAM_OK;
}

static seam_status use_and_wait(seam_ctx *ctx, const seam_call *call, device_stream *stream) {
  TRY(use(ctx, call, stream));
  REQUIRE(!stream->capturing, "the stream is recording a graph, so nothing can wait for it");
  return SEAM_OK;
}

static seam_status copy(seam_ctx *ctx, void *memory, int64_t offset, void *host, int64_t bytes,
                        const seam_call *call, bool to_device) {
  device_stream stream;
  TRY(use_and_wait(ctx, call, &stream));
  REQUIRE(offset >= 0 && bytes >= 0, "the offset or the size of a copy is negative");
  REQUIRE(bytes == 0 || (memory && host), "one end of a copy is NULL");
  device *d = ctx->device;
  uintptr_t address = 0;
  const seam_field range = {.data = memory, .offset = offset};
  const seam_status status = bytes ? d->ops->locate(d, &range, (size_t)bytes, &address) : SEAM_OK;
  if (status != SEAM_OK) return FAIL(status, "the device memory is unusable: %s", error_text());
  return device_transfer(d, stream.handle, memory, (size_t)offset, host, (size_t)bytes, to_device);
}

seam_status seam_device_write(seam_ctx *ctx, void *memory, int64_t offset, const void *from,
                              int64_t bytes, const seam_call *call) {
  return copy(ctx, memory, offset, (void *)from, bytes, call, true);
}

seam_status seam_device_read(seam_ctx *ctx, void *memory, int64_t offset, void *to, int64_t bytes,
                             const seam_call *call) {
  return copy(ctx, memory, offset, to, bytes, call, false);
}

seam_status seam_device_synchronize(seam_ctx *ctx, const seam_call *call) {
  device_stream stream;
  TRY(use_and_wait(ctx, call, &stream));
  return ctx->device->ops->finish(ctx->device, stream.handle);
}

seam_status seam_device_launch(seam_ctx *ctx, const seam_kernel *k, const seam_call *call) {
  REQUIRE(k && k->source, "the kernel or its source is NULL");
  REQUIRE(k->blocks >= 0 && k->blocks <= SEAM_MAX_BLOCKS,
          "the kernel has %" PRId64 " blocks; the range is 0 to %d", k->blocks, SEAM_MAX_BLOCKS);
  device_stream stream;
  void *program = NULL;
  TRY(use(ctx, call, &stream));
  TRY(device_program(ctx->device, k->source, &program));
  return k->blocks ? device_launch(ctx->device, stream.handle, program, k) : SEAM_OK;
}
