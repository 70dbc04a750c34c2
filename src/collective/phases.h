/* What the phases of a call share, on one node and across several. */
#ifndef SEAM_COLLECTIVE_PHASES_H
#define SEAM_COLLECTIVE_PHASES_H

#include "collective/collective.h"
#include "kernel/arrays.h"

/* A call's first phase. */
call_phase open_within_node, open_through_leaders, open_invariant_sum, open_on_gpu;

/* Follows an opening in which every rank said where its works lie. */
call_phase run_in_windows;

/* Says at first why the kernel cannot run, if it is plain that it cannot. */
void gpu_path_open(collectives *c, device *d, const options *o);
void gpu_path_close(collectives *c);

/* For a call with works on a device. Sets k->on_gpu if it is to be offered to the kernel, and else
 * brings the works to the host. */
seam_status gpu_path_prepare(collectives *c, collective_call *k, bool split);

/* Whether the call can run in place in windows; if so, drafts its opening of *bytes. */
bool draft_addresses(collectives *c, const collective_call *k, size_t *bytes);

/* Gives a leader room for this many bytes, and for any call's opening. */
seam_status reserve_leader(collectives *c, size_t bytes);

static inline bool on_one_node(const collectives *c) { return c->leaders.count == 1; }

/* Writes the call's heading. If the call has failed, its cause becomes the payload behind that.
 * Returns the bytes of the payload. */
size_t write_heading(const collectives *c, const collective_call *k, heading *h, size_t bytes,
                     offer offered);

/* Posts the draft under the call's heading. */
static inline seam_status post_towards(collectives *c, collective_call *k, direction way,
                                       size_t bytes, offer offered, call_phase *next) {
  k->next = next;
  bytes = write_heading(c, k, &board_draft(&c->board)->heading, bytes, offered);
  return board_post(&c->board, way, bytes);
}

static inline seam_status post(collectives *c, collective_call *k, size_t bytes, offer offered,
                               call_phase *next) {
  return post_towards(c, k, TO_ALL, bytes, offered, next);
}

/* Unless `status` is SEAM_OK, fails the call with this thread's last failure. */
void fail_here(const collectives *c, collective_call *k, seam_status status);

/* Fails the call by a peer's fault, unless it has failed already. */
void blame(collective_call *k, const char *cause);

/* Blames any difference between the headings, in the same words on every rank. */
void compare_calls(collective_call *k, const heading *a, const heading *b);

/* Whether the call goes on, given the openings on the board. Equal on all ranks of the node. */
bool node_agrees(const collectives *c, collective_call *k);

static inline int count_offers(const collectives *c, offer offered) {
  int count = 0;
  for (int i = 0; i < c->board.size; i++)
    count += board_read(&c->board, i)->heading.author.offer == offered;
  return count;
}

/* Moves on to the next `most` bytes of the stream. False at its end. */
static inline bool next_span(collective_call *k, size_t most) {
  k->span = (span){k->span.to, LESSER(k->span.to + most, k->works.bytes)};
  return k->span.from < k->span.to;
}

/* The bytes in each of `count` slices, of which the last may be short or empty. */
static inline size_t slice_bytes(span s, int count, size_t unit) {
  return round_up((span_bytes(s) + (size_t)count - 1) / (size_t)count, unit);
}

static inline span slice_of(span s, size_t bytes, int index) {
  const size_t from = s.from + (size_t)index * bytes;
  return from < s.to ? (span){from, LESSER(from + bytes, s.to)} : (span){0, 0};
}

static inline span node_slice(const collectives *c, span s, int index) {
  return slice_of(s, slice_bytes(s, c->board.size, 64), index);
}

/* The board's payloads from an offset on. */
array_terms board_terms(const collectives *c, size_t offset);

/* Folds a span that lies at `offset` in every rank's payload. */
void fold_board(const collectives *c, const collective_call *k, span s, size_t offset, int divisor,
                char *to);

#endif
