/* What the phases of a call share, on one node and across several. */
#ifndef SEAM_COLLECTIVE_PHASES_H
#define SEAM_COLLECTIVE_PHASES_H

#include "collective/collective.h"

/* A short call takes a hundred nanoseconds, so its phases are inlined whole, but for these. */
#define APART __attribute__((noinline))
#define RARE __attribute__((cold, noinline))

/* A call's first phase. */
call_phase start_within_node, start_through_leaders, start_invariant_sum;

/* Each follows a first step on one node; the second, one in which all works lay in windows. */
call_phase copy_within_node, run_in_windows;

/* The first does nothing. The second follows each pass of an invariant sum. */
call_phase end_call, end_pass;

/* If the call can run in place in host windows, writes its first payload. Returns its bytes, or 0.
 */
size_t write_window_payload(collectives *c, const work_list *list);

/* Gives a leader room for this many bytes, and for any call's first step. */
seam_status reserve_leader(collectives *c, size_t bytes);

/* For a context with a device. The status is a kernel's failure, after which all calls fail. */
seam_status gpu_path_open(collectives *c, const options *o);
seam_status gpu_path_status(const struct gpu_path *g);
void gpu_path_close(struct gpu_path *g);

/* Chooses the path of a call with works on a device, and brings them to the host if it must. */
seam_status prepare_on_device(collectives *c, collective_call *k, bool split);

static inline bool on_one_node(const collectives *c) { return c->leaders.count == 1; }
static inline bool has_failed(const collective_call *k) { return k->error.status != SEAM_OK; }

static inline const void *posted_payload(const collectives *c, int index) {
  return posted_slot(&c->node, index)->payload;
}

/* Writes the call's header. If the call has failed, its cause becomes the payload behind that.
 * Returns the bytes of the payload. */
size_t write_header(const collectives *c, const collective_call *k, slot_header *h,
                    payload_kind kind, size_t bytes);

/* Posts the next slot under the call's header. */
static inline seam_status post_as(collectives *c, collective_call *k, slot_readers way,
                                  payload_kind kind, size_t bytes, call_phase *next) {
  k->next = next;
  bytes = write_header(c, k, &next_slot(&c->node)->header, kind, bytes);
  return node_buffer_post(&c->node, way, bytes);
}

static inline seam_status post(collectives *c, collective_call *k, size_t bytes, call_phase *next) {
  return post_as(c, k, TO_ALL, PAYLOAD_VALUES, bytes, next);
}

/* Unless `status` is SEAM_OK, fails the call with this thread's last failure. */
void fail_here(const collectives *c, collective_call *k, seam_status status);

/* Fails the call by a peer's fault, unless it has failed already. */

/* Takes over what a call's first header tells: a failure, or that it ends the context. */
void read_sender(collective_call *k, const slot_header *h);

/* Fails the call on any difference between the headers, in the same words on every rank. */
void compare_calls(collective_call *k, const slot_header *a, const slot_header *b);

/* Whether the call goes on, given the slots of its first step. Equal on all ranks of the node. */
bool node_agrees(const collectives *c, collective_call *k);

static inline int count_payloads(const collectives *c, payload_kind kind) {
  int count = 0;
  for (int i = 0; i < c->node.size; i++)
    count += posted_slot(&c->node, i)->header.sender.payload_kind == kind;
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
