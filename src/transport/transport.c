#include "transport/transport.h"

#include "base/sort.h"
#include "comm/progress.h"

#include <stdio.h>

#define DECLARE(id, word, definition) extern const transport definition;
#define LIST(id, word, definition) [id] = &(definition),
TRANSPORTS(DECLARE)
static const transport *const transports[TRANSPORT_COUNT] = {TRANSPORTS(LIST)};

static atomic_int counted_plans[TRANSPORT_COUNT];

const transport *transport_find(transport_id id) { return transports[id]; }

const char *transport_name(transport_id id) { return option_table[OPTION_TRANSPORT].words[id]; }

const char *transport_unavailable_reason(const team *t, const options *o, transport_id id) {
  return transports[id]->unavailable_reason ? transports[id]->unavailable_reason(t, o) : NULL;
}

const char *transport_agreed_reason(const team *t, const options *o, transport_id id) {
  const char *mine = transport_unavailable_reason(t, o, id);
  if (transports[id]->by_default) return mine;
  const seam_status all = team_agree(t, mine ? FAIL(SEAM_ERR_UNAVAILABLE, "%s", mine) : SEAM_OK);
  return mine || all == SEAM_OK ? mine : error_text();
}

seam_status transport_check(const team *t, const options *o) {
  const transport_id id = (transport_id)o->value[OPTION_TRANSPORT];
  const char *reason = id == TRANSPORT_AUTO ? NULL : transport_agreed_reason(t, o, id);
  return reason ? transport_refuse(id, reason) : SEAM_OK;
}

seam_status transport_refuse(transport_id id, const char *reason) {
  return FAIL(SEAM_ERR_UNAVAILABLE, "transport %s cannot run: %s", transport_name(id), reason);
}

seam_status transport_count(transport_id id) {
  if (counted_plans[id]++ < MOST_COUNTED_PLANS) return SEAM_OK;
  transport_uncount(id);
  error_describe("a process may have at most %d plans with it; destroy some, or use mpi or shm",
                 MOST_COUNTED_PLANS);
  return transport_refuse(id, error_text());
}

void transport_uncount(transport_id id) { counted_plans[id]--; }

bool team_is_whole_job(const team *t) {
  int likeness = MPI_UNEQUAL;
  if (t->has_world) MPI_Comm_compare(t->comm, MPI_COMM_WORLD, &likeness);
  return likeness != MPI_UNEQUAL;
}

static seam_status open_transport(channel_setup setup, const transport *t, channel **c) {
  if (t->open_channel || t->open_shortcut) setup.replies = NULL;
  if (t->open_channel) return t->open_channel(&setup, c);
  shortcut *s = NULL;
  if (t->open_shortcut) TRY(t->open_shortcut(&setup, &s));
  if (!s || t->shared_links) setup.shared_links = t->shared_links;
  return channel_create(&setup, s, c);
}

seam_status channel_open(const channel_setup *setup, transport_id *id, channel **c) {
  if (*id == TRANSPORT_AUTO) {
    *id = TRANSPORT_SHM;
    if (!transport_unavailable_reason(setup->team, setup->options, *id)) {
      const seam_status status = open_transport(*setup, transports[*id], c);
      if (status != SEAM_ERR_UNAVAILABLE) return status;
    }
    *id = TRANSPORT_MPI;
  }
  return open_transport(*setup, transports[*id], c);
}

seam_status channel_complete(const team *t, channel *c, transfer *x) {
  TRY(channel_start(c, x));
  bool done = false;
  for (waiter idle = {.team = t};; waiter_pause(&idle)) {
    TRY(channel_test(c, x, &done));
    if (done) break;
  }
  if (x->fault.found)
    return FAIL(SEAM_ERR_PEER, "%s",
                is_close(&x->fault.message.header) ? x->fault.message.cause
                                                   : "it garbled a message's header");
  return SEAM_OK;
}

uint64_t known_word(int pass, int sender, int receiver) {
  return scramble(scramble((uint64_t)sender << 32 | (uint32_t)receiver) + (uint64_t)pass);
}

seam_status channel_tell_peers(channel *c, seam_status status) {
  if (status != SEAM_OK) c->ops->close(c, error_text());
  return status;
}

void channel_discard(channel *c) {
  if (!c) return;
  char cause[ERROR_TEXT_SIZE];
  memcpy(cause, error_text(), sizeof cause);
  c->ops->close(c, "the channel was discarded");
  if (c->ops->drain(c) == SEAM_OK) c->ops->destroy(c);
  error_describe("%s", cause);
}

close_message close_message_of(uint32_t number, const char *cause) {
  close_message m = {{.signature.kind = KIND_CLOSE, .number = number, .bytes = CAUSE_SIZE}, ""};
  memcpy(m.cause, cause, strnlen(cause, sizeof m.cause - 1));
  return m;
}

void transfer_blame(transfer *x, int rank, const message_header *h) {
  if (x->fault.found) return;
  x->fault.found = true;
  x->fault.rank = rank;
  memcpy(&x->fault.message, h, is_close(h) ? sizeof(close_message) : sizeof *h);
}
