/* The collectives, and the windows that they can work in. */
#include "api/context.h"

#include <inttypes.h>

static seam_status run(seam_ctx *ctx, const collective_arguments *a) {
  TRY(context_usable(ctx));
  return collective_run(&ctx->collectives, prepare_works, a, false, NULL);
}

seam_status context_begin(seam_ctx *ctx, collective_preparer *prepare, const void *arguments,
                          seam_request **request) {
  if (request) *request = NULL;
  TRY(context_usable(ctx));
  collective_call *k = NULL;
  TRY(collective_run(&ctx->collectives, prepare, arguments, true, request ? &k : NULL));
  if (!k) return SEAM_OK;
  k->ctx = ctx;
  k->release_ctx = context_release;
  ctx->users++;
  *request = &k->request;
  return SEAM_OK;
}

static seam_status begin(seam_ctx *ctx, const collective_arguments *a, seam_request **request) {
  return context_begin(ctx, prepare_works, a, request);
}

seam_status seam_allreduce(seam_ctx *ctx, seam_op op, int nworks, const seam_work *works,
                           const seam_call *call) {
  return run(ctx, &(collective_arguments){ALLREDUCE, op, nworks, works, call});
}

seam_status seam_allreduce_begin(seam_ctx *ctx, seam_op op, int nworks, const seam_work *works,
                                 const seam_call *call, seam_request **request) {
  return begin(ctx, &(collective_arguments){ALLREDUCE, op, nworks, works, call}, request);
}

seam_status seam_allgather(seam_ctx *ctx, int nworks, const seam_work *works,
                           const seam_call *call) {
  return run(ctx, &(collective_arguments){ALLGATHER, SEAM_REPLACE, nworks, works, call});
}

seam_status seam_allgather_begin(seam_ctx *ctx, int nworks, const seam_work *works,
                                 const seam_call *call, seam_request **request) {
  return begin(ctx, &(collective_arguments){ALLGATHER, SEAM_REPLACE, nworks, works, call}, request);
}

seam_status seam_reduce_scatter(seam_ctx *ctx, seam_op op, int nworks, const seam_work *works,
                                const seam_call *call) {
  return run(ctx, &(collective_arguments){REDUCE_SCATTER, op, nworks, works, call});
}

seam_status seam_reduce_scatter_begin(seam_ctx *ctx, seam_op op, int nworks, const seam_work *works,
                                      const seam_call *call, seam_request **request) {
  return begin(ctx, &(collective_arguments){REDUCE_SCATTER, op, nworks, works, call}, request);
}

static seam_status check_window(int64_t bytes, void **memory) {
  REQUIRE(memory, "memory is NULL; pass the address of the pointer");
  REQUIRE(bytes >= 0, "bytes is negative: %" PRId64, bytes);
  return SEAM_OK;
}

seam_status seam_window_allocate(seam_ctx *ctx, int64_t bytes, void **memory) {
  if (memory) *memory = NULL;
  TRY(context_open_call(ctx, CALL_ALLOCATE_WINDOW, NULL, SEAM_OK));
  return host_window_allocate(&ctx->collectives, check_window(bytes, memory), (size_t)bytes,
                              memory);
}

static seam_status check_idle(const collectives *c) {
  return c->queue.hook.uses > 0
             ? FAIL(SEAM_ERR_STATE, "a collective is in flight; end it with seam_wait, then free")
             : SEAM_OK;
}

seam_status seam_window_free(seam_ctx *ctx, void **memory) {
  REQUIRE(ctx, "the context is NULL");
  if (!memory || !*memory) return SEAM_OK;
  collectives *c = &ctx->collectives;
  TRY(check_idle(c));
  TRY(host_window_free(&c->windows, *memory));
  *memory = NULL;
  return SEAM_OK;
}

seam_status seam_device_window_allocate(seam_ctx *ctx, int64_t bytes, void **memory) {
  if (memory) *memory = NULL;
  TRY(context_open_call(ctx, CALL_ALLOCATE_DEVICE_WINDOW, NULL, SEAM_OK));
  seam_status mine = check_window(bytes, memory);
  if (mine == SEAM_OK) mine = context_ready_device(ctx, NULL);
  return device_window_allocate(&ctx->collectives, mine, (size_t)bytes, memory);
}

seam_status seam_device_window_free(seam_ctx *ctx, void **memory) {
  TRY(context_usable(ctx));
  TRY(context_open_call(ctx, CALL_FREE_DEVICE_WINDOW, NULL, check_idle(&ctx->collectives)));
  TRY(device_window_free(&ctx->collectives, memory ? *memory : NULL));
  if (memory) *memory = NULL;
  return SEAM_OK;
}

seam_status seam_ctx_status(const seam_ctx *ctx) {
  REQUIRE(ctx, "the context is NULL");
  TRY(collectives_status(&ctx->collectives));
  device *d = ctx->device;
  return d && d->ready ? d->ops->health(d) : SEAM_OK;
}
