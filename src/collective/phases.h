/* What the phases of a call share, on one node and across several. */
#ifndef SEAM_COLLECTIVE_PHASES_H
#define SEAM_COLLECTIVE_PHASES_H

#include "collective/collective.h"
#include "kernel/arrays.h"

/* A call's first phase. */
call_phase open_within_node, open_through_leaders, open_invariant_sum;

/* Each follows an opening on one node; the second, one in which all ranks offered windows. */
call_phase copy_within_node, run_in_windows;

/* Whether the call can run in place in windows; if so, writes its opening of *bytes. */
bool offer_windows(collectives *c, const collective_call *k, size_t *bytes);

/* Gives a leader room for this many bytes, and for any call's opening. */
seam_status reserve_leader(collectives *c, size_t bytes);

static inline bool on_one_node(const collectives *c) { return c->leaders.count == 1; }

/* Writes the call's header. If the call has failed, its cause becomes the payload behind that.
 * Returns the bytes of the payload. */
size_t write_header(const collectives *c, const collective_call *k, slot_header *h, size_t bytes,
                    offer offered);

/* Posts the next slot under the call's header. */
static inline seam_status post_towards(collectives *c, collective_call *k, direction way,
                                       size_t bytes, offer offered, call_phase *next) {
  k->next = next;
  bytes = write_header(c, k, &next_slot(&c->node)->header, bytes, offered);
  return node_buffer_post(&c->node, way, bytes);
}

static inline seam_status post(collectives *c, collective_call *k, size_t bytes, offer offered,
                               call_phase *next) {
  return post_towards(c, k, TO_ALL, bytes, offered, next);
}

/* Unless `status` is SEAM_OK, fails the call with this thread's last failure. */
void fail_here(const collectives *c, collective_call *k, seam_status status);

/* Fails the call by a peer's fault, unless it has failed already. */
void fail_by_peer(collective_call *k, const char *cause);

/* Fails the call on any difference between the headers, in the same words on every rank. */
void compare_calls(collective_call *k, const slot_header *a, const slot_header *b);

/* Whether the call goes on, given the openings on the node buffer. Equal on all ranks of the node.
 */
bool node_agrees(const collectives *c, collective_call *k);

static inline int count_offers(const collectives *c, offer offered) {
  int count = 0;
  for (int i = 0; i < c->node.size; i++)
    count += posted_slot(&c->node, i)->header.sender.offer == offered;
  return count;
}

/* Moves on to the next `most` bytes of the packed works. False at its end. */
static inline bool next_range(collective_call *k, size_t most) {
  k->range = (interval){k->range.to, LESSER(k->range.to + most, k->works.bytes)};
  return k->range.from < k->range.to;
}

/* The bytes in each of `count` slices, of which the last may be short or empty. */
static inline size_t slice_bytes(interval s, int count, size_t unit) {
  return round_up((range_size(s) + (size_t)count - 1) / (size_t)count, unit);
}

static inline interval slice_of(interval s, size_t bytes, int index) {
  const size_t from = s.from + (size_t)index * bytes;
  return from < s.to ? (interval){from, LESSER(from + bytes, s.to)} : (interval){0, 0};
}

static inline interval node_slice(const collectives *c, interval s, int index) {
  return slice_of(s, slice_bytes(s, c->node.size, 64), index);
}

/* The node buffer's payloads from an offset on. */
array_terms slot_terms(const collectives *c, size_t offset);

/* Folds a range that lies at `offset` in every rank's payload. */
void fold_slots(const collectives *c, const collective_call *k, interval s, size_t offset,
                int divisor, char *to);

#endif
