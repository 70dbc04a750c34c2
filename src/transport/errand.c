#include "transport/errand.h"

static channel *enter(channel *c) {
  errand *e = (errand *)c;
  pthread_mutex_lock(&e->lock);
  return e->inner;
}

static seam_status leave(channel *c, seam_status status) {
  pthread_mutex_unlock(&((errand *)c)->lock);
  return status;
}

static void run(void *owner) {
  errand *e = owner;
  if (!atomic_load_explicit(&e->due, memory_order_relaxed) || mpi_has_ended) return;
  if (pthread_mutex_trylock(&e->lock) != 0) return;
  e->due = e->step(e->inner);
  pthread_mutex_unlock(&e->lock);
}

static seam_status acquire(channel *c, transfer *x) {
  channel *inner = enter(c);
  return leave(c, inner->ops->acquire(inner, x));
}

static seam_status start(channel *c, transfer *x) {
  channel *inner = enter(c);
  if (x->signature.split) ((errand *)c)->due = true;
  return leave(c, inner->ops->start(inner, x));
}

static seam_status test(channel *c, transfer *x, bool *done) {
  channel *inner = enter(c);
  return leave(c, inner->ops->test(inner, x, done));
}

static void release(channel *c, transfer *x) {
  channel *inner = enter(c);
  inner->ops->release(inner, x);
  leave(c, SEAM_OK);
}

static void close_inner(channel *c, const farewell *last) {
  channel *inner = enter(c);
  inner->ops->close(inner, last);
  if (inner->test_blocks) ((errand *)c)->due = true;
  leave(c, SEAM_OK);
}

static channel *unlist(channel *c) {
  errand *e = (errand *)c;
  chores_lock();
  if (e->listed) chore_remove(&e->chore);
  e->listed = false;
  chores_unlock();
  return e->inner;
}

static seam_status drain(channel *c) {
  channel *inner = unlist(c);
  return inner->ops->drain(inner);
}

static void destroy(channel *c) {
  channel *inner = unlist(c);
  pthread_mutex_destroy(&((errand *)c)->lock);
  inner->ops->destroy(inner);
}

channel *errand_wrap(errand *e, const team *t, channel *inner, errand_step *step) {
  static const channel_ops ops = {acquire, start, test, release, close_inner, drain, destroy};
  *e = (errand){.base = *inner,
                .inner = inner,
                .team = t,
                .step = step,
                .chore = {.run = run, .owner = e},
                .listed = true};
  e->base.ops = &ops;
  pthread_mutex_init(&e->lock, NULL);
  chores_lock();
  chore_add(&e->chore);
  chores_unlock();
  return &e->base;
}
