/* The pipeline: pack, start the transport, fold locally, receive, unpack. One round of it moves
 * bound fields along a route. */
#ifndef SEAM_EXCHANGE_ROUND_H
#define SEAM_EXCHANGE_ROUND_H

#include "exchange/fields.h"

typedef struct device_stage device_stage;

/* Keeps its memory from one call to the next. */
typedef struct {
  channel *channel;
  const route *route;
  bound_fields fields;
  bool isolated;   /* no source is also a destination */
  size_t threads;  /* 0 means 1 */
  size_t streamed; /* sections of the sweep that have run ahead of the rest */
  transfer transfer;
  buffer scratch;
  device_stage *on_device; /* belongs to the plan */
  enum { ROUND_IDLE, ROUND_TRAVELLING, ROUND_ARRIVED } stage;
} exchange_round;

/* Packs and sends. Waits for no other rank. */
seam_status round_start(exchange_round *r);

/* Ahead of round_overlap: folds the groups of its sweep that have no entry at or past `end`. */
void round_stream(exchange_round *r, int64_t end);

/* Folds what needs no message. */
void round_overlap(const exchange_round *r);

/* Polls; r->stage tells. */
seam_status round_test(exchange_round *r);

/* Once arrived: unpacks, or gives the peer's fault as SEAM_ERR_PEER. */
seam_status round_unpack(const exchange_round *r);

/* Ends the round at any stage. */
void round_release(exchange_round *r);
void round_free(exchange_round *r);

/* The operands of one plane of a field, between two of its arrays. */
static inline fold_operands operands_of(const bound_field *f, const planes *from, const planes *to,
                                        size_t plane) {
  /* Member by member: a wider copy would stall on the base, which was only just stored. */
  return (fold_operands){
      {from->array.base + plane * from->plane, from->array.step, from->array.storage},
      {to->array.base + plane * to->plane, to->array.step, to->array.storage},
      f->width};
}

/* What a signature's kind is, after the directions of a forest. */
enum { CALL_FETCH = 4, CALL_GS, CALL_GS_TRANSPOSED };

#endif
