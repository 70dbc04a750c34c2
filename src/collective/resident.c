/* A call whose works lie in windows on all ranks of one node. The opening says where, the peers
 * read and write the arrays themselves, and a last step says that they have finished. */
#include "collective/phases.h"

#include "comm/node.h"

/* Below this, copying costs less than the second step. */
enum { LEAST_RESIDENT_BYTES = 4096, TILE_BYTES = 16384 };

typedef enum { IN, OUT } work_side;
typedef uint64_t work_address[2]; /* offsets into the rank's arena */

bool draft_addresses(collectives *c, const collective_call *k, size_t *bytes) {
  const work_list *list = &k->works;
  *bytes = (size_t)(list->end - list->at) * sizeof(work_address);
  if (list->bytes < LEAST_RESIDENT_BYTES || list->widened || list->crossed ||
      *bytes > PAYLOAD_BYTES || !c->windows.shared)
    return false;
  char *payload = board_draft(&c->board)->payload;
  for (const bound_work *w = list->at; w < list->end; w++, payload += sizeof(work_address)) {
    const work_address address = {
        windows_locate(&c->windows, w->in, work_in_bytes(list, w, c->team)),
        windows_locate(&c->windows, w->out, work_out_bytes(list, w, c->team))};
    if (!address[IN] || !address[OUT]) return false;
    memcpy(payload, address, sizeof address);
  }
  return true;
}

/* A rank's copy of a piece. Allocation has mapped it, so finding it cannot fail. */
static char *find(const collectives *c, const collective_call *k, const piece *p, int index,
                  work_side side) {
  work_address address;
  memcpy(address,
         board_read(&c->board, index)->payload + (size_t)(p->work - k->works.at) * sizeof address,
         sizeof address);
  return windows_find(&c->windows, index, address[side]) + p->offset;
}

static void fold_piece(collectives *c, collective_call *k, const piece *p, int block) {
  for (int i = 0; i < c->board.size; i++)
    c->terms[i] = find(c, k, p, i, IN) + (size_t)block * p->work->block;
  fold_terms(&p->work->kernel, &(array_terms){.count = c->board.size, .listed = c->terms}, p->bytes,
             c->board.size, piece_out(p, 0));
}

/* Each rank folds its slice from all inputs, and stores it to all outputs while it is in cache. */
static void reduce_slice(collectives *c, collective_call *k, span slice) {
  for (size_t from = slice.from; from < slice.to; from += TILE_BYTES) {
    const span tile = {from, LESSER(from + TILE_BYTES, slice.to)};
    FOR_EACH_PIECE(p, &k->works, tile) {
      fold_piece(c, k, &p, 0);
      for (int i = 0; i < c->board.size; i++)
        if (i != c->board.index) memcpy(find(c, k, &p, i, OUT), piece_out(&p, 0), p.bytes);
    }
  }
}

static seam_status finish(collectives *c, collective_call *k) {
  (void)c, (void)k;
  return SEAM_OK;
}

APART seam_status run_in_windows(collectives *c, collective_call *k) {
  const span all = {0, k->works.bytes};
  const collective_kind kind = k->works.kind;
  if (kind == ALLREDUCE) {
    reduce_slice(c, k, node_slice(c, all, c->board.index));
  } else {
    FOR_EACH_PIECE(p, &k->works, all) {
      if (kind == REDUCE_SCATTER) fold_piece(c, k, &p, c->board.index);
      for (int i = 0; kind == ALLGATHER && i < c->board.size; i++)
        piece_unpack(&p, i, i == c->board.index ? piece_in(&p, 0) : find(c, k, &p, i, IN));
    }
  }
  return post(c, k, 0, OFFER_NOTHING, finish);
}
