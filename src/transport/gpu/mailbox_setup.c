/* Where a mailbox's slots are, and how the peers learn of them. */
#include "comm/node.h"
#include "device/program.h"
#include "transport/gpu/mailbox.h"

enum { LINE = 256, ENTRY_ROOM = 64, LEAST_ROOM = 4096, USUAL_MOST_ROOM = 16 << 20 };

/* Equal at both ends. */
static size_t room_for(const peer_layout *peers, int i) {
  const size_t entries = (size_t)GREATER(peers->sent[i], peers->received[i]);
  const size_t most = GREATER(entries * sizeof(double), (size_t)USUAL_MOST_ROOM);
  return round_up(GREATER(LESSER(entries * ENTRY_ROOM, most), (size_t)LEAST_ROOM), LINE);
}

size_t slot_offset(const mailbox_channel *w, int peer, const mailbox_address *a, int slot) {
  return a->slots + LINE + (size_t)slot * (LINE + w->links[peer].in.room);
}

seam_status mailbox_lay_out(mailbox_channel *w, const options *o, const peer_layout *peers,
                            bool staged) {
  if (peers->count > MOST_LINKS)
    return FAIL(SEAM_ERR_UNAVAILABLE, "a rank has %d peers, and may have %d", peers->count,
                MOST_LINKS);
  TRY(ALLOCATE_ZEROED(w->links, peers->count));
  TRY(ALLOCATE_ZEROED(w->addresses, 2 * peers->count));
  w->bytes = LINE;
  for (int i = 0; i < peers->count; i++) {
    slot_link *l = &w->links[i];
    l->is_near = staged || node_holds(w->base.team, o, peers->ranks[i]);
    if (!l->is_near) continue;
    l->out.room = l->in.room = room_for(peers, i);
    w->addresses[i].slots = w->bytes;
    w->bytes += (staged ? 3 : 2) * (LINE + l->in.room);
  }
  return SEAM_OK;
}

seam_status mailbox_handshake(mailbox_channel *w, seam_status mine, ipc_handle handle,
                              uint64_t process) {
  const gpu_channel *c = &w->base;
  TRY(team_agree(c->team, mine));
  for (int i = 0; i < c->npeers; i++) {
    w->addresses[i].handle = handle;
    w->addresses[i].process = process;
  }
  return team_handshake(c->team, c->npeers, c->ranks, w->addresses, w->addresses + c->npeers,
                        sizeof *w->addresses);
}

seam_status mailbox_publish(mailbox_channel *w, char *mailbox, void *const *remote) {
  gpu_channel *c = &w->base;
  const size_t bytes = (size_t)c->npeers * sizeof *w->links;
  TRY(device_program(c->device, slots_text, &w->program));
  TRY(device_pool_pin(&c->pool, sizeof(uint64_t), &w->error_word));
  TRY(device_pool_take(&c->pool, bytes + sizeof(uint32_t), NULL, &w->table.handle));
  TRY(gpu_clear(c->device, w->table.handle, bytes + sizeof(uint32_t))); /* ends with a counter */
  const uint64_t own = distance_between(w->table.handle, mailbox);
  for (int i = 0; i < c->npeers; i++) {
    slot_link *l = &w->links[i];
    for (int k = 0; k < 2 && l->is_near; k++) {
      l->in.at[k] = own + slot_offset(w, i, &w->addresses[i], k);
      l->out.at[k] = remote ? distance_between(w->table.handle, remote[i]) +
                                  slot_offset(w, i, address_from(w, i), k)
                            : own + slot_offset(w, i, &w->addresses[i], 2);
    }
    l->out.next = l->out.at[1];
  }
  return device_transfer(c->device, c->device->own_stream, w->table.handle, 0, w->links, bytes,
                         true);
}

void mailbox_free(mailbox_channel *w) {
  free(w->links);
  free(w->addresses);
}
