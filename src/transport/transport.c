#include "transport/transport.h"

#include "base/sort.h"
#include "comm/progress.h"

#include <stdio.h>

static const transport *const transports[TRANSPORT_COUNT] = {
    [TRANSPORT_MPI] = &mpi_transport,
    [TRANSPORT_SHM] = &shm_transport,
    [TRANSPORT_NEIGHBOR] = &neighbor_transport,
    [TRANSPORT_RMA] = &rma_transport,
    [TRANSPORT_CRYSTAL] = &crystal_transport,
    [TRANSPORT_OPENSHMEM] = &openshmem_transport,
    [TRANSPORT_CAF] = &caf_transport,
    [TRANSPORT_UTOFU] = &utofu_transport,
    [TRANSPORT_DEVICE_MPI] = &device_mpi_transport,
    [TRANSPORT_DEVICE_CRYSTAL] = &device_crystal_transport,
    [TRANSPORT_NCCL] = &nccl_transport,
    [TRANSPORT_NVSHMEM] = &nvshmem_transport,
    [TRANSPORT_IPC] = &ipc_transport,
};

static atomic_int counted_plans[TRANSPORT_COUNT];

const transport *transport_find(transport_id id) { return transports[id]; }

const char *transport_name(transport_id id) { return option_table[OPTION_TRANSPORT].words[id]; }

const char *transport_obstacle(const team *t, const options *o, transport_id id) {
  return transports[id]->obstacle ? transports[id]->obstacle(t, o) : NULL;
}

const char *transport_agreed_obstacle(const team *t, const options *o, transport_id id) {
  const char *mine = transport_obstacle(t, o, id);
  if (transports[id]->by_default) return mine;
  const seam_status all = team_agree(t, mine ? FAIL(SEAM_ERR_UNAVAILABLE, "%s", mine) : SEAM_OK);
  return mine || all == SEAM_OK ? mine : error_text();
}

seam_status transport_check(const team *t, const options *o) {
  const transport_id id = (transport_id)o->value[OPTION_TRANSPORT];
  const char *obstacle = id == TRANSPORT_AUTO ? NULL : transport_agreed_obstacle(t, o, id);
  return obstacle ? transport_refuse(id, obstacle) : SEAM_OK;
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

seam_status channel_open(team *t, const options *o, const peer_layout *peers, transport_id *id,
                         channel **c) {
  if (*id == TRANSPORT_AUTO) {
    *id = TRANSPORT_SHM;
    if (!transport_obstacle(t, o, *id)) {
      const seam_status status = transports[*id]->open(t, o, peers, c);
      if (status != SEAM_ERR_UNAVAILABLE) return status;
    }
    *id = TRANSPORT_MPI;
  }
  return transports[*id]->open(t, o, peers, c);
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
                x->fault.closed ? x->fault.farewell.cause : "it garbled a message's header");
  return SEAM_OK;
}

uint64_t known_word(int pass, int sender, int receiver) {
  return scramble(scramble((uint64_t)sender << 32 | (uint32_t)receiver) + (uint64_t)pass);
}

seam_status channel_tell_peers(channel *c, seam_status status) {
  if (status == SEAM_OK) return SEAM_OK;
  farewell last = {""};
  snprintf(last.cause, sizeof last.cause, "%.199s", error_text());
  c->ops->close(c, &last);
  return status;
}

void channel_discard(channel *c) {
  char cause[ERROR_TEXT_SIZE];
  memcpy(cause, error_text(), sizeof cause);
  c->ops->close(c, &(farewell){"the channel was discarded"});
  if (c->ops->drain(c) == SEAM_OK) c->ops->destroy(c);
  error_describe("%s", cause);
}

void transfer_blame(transfer *x, int rank, const signature *theirs, const farewell *last) {
  if (x->fault.found) return;
  x->fault.found = true;
  x->fault.closed = last != NULL;
  x->fault.rank = rank;
  if (last)
    x->fault.farewell = *last;
  else
    x->fault.signature = *theirs;
}
