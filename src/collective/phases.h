/* What the phases of a call share, on one node and across several. */
#ifndef SEAM_COLLECTIVE_PHASES_H
#define SEAM_COLLECTIVE_PHASES_H

#include "collective/collective.h"
#include "kernel/arrays.h"

/* A call's first phase. */
call_phase open_within_node, open_across_nodes, open_on_gpu;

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

/* Collective, and ends with an agreement. */
seam_status leaders_open(collectives *c);
void leaders_close(collectives *c);

static inline bool on_one_node(const collectives *c) { return c->leaders.count == 1; }

/* Posts the draft, under the call's heading. If the call has failed, its cause is the payload. */
seam_status post(collectives *c, collective_call *k, size_t bytes, offer offered, call_phase *next);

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

static inline size_t span_bytes(span s) { return s.to - s.from; }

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

/* Whether the node's ranks should each fold a slice, at the price of one more step. */
static inline bool worth_slicing(const collectives *c, span s) {
  return c->board.size > 2 && span_bytes(s) * (size_t)(c->board.size - 2) > 8192;
}

/* The board's payloads from an offset on. */
array_terms board_terms(const collectives *c, size_t offset);

/* Folds part of the step's span from the board. `to` holds the whole span. */
void fold_board(const collectives *c, const collective_call *k, span part, int divisor, char *to);

/* Folds this rank's slice of the span, and posts it. */
seam_status post_slice(collectives *c, collective_call *k, int divisor, call_phase *next);

#endif
