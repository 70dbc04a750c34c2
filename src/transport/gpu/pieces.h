/* A payload of any size as MPI messages, none above the option message_limit. */
#ifndef SEAM_TRANSPORT_PIECES_H
#define SEAM_TRANSPORT_PIECES_H

#include "comm/tags.h"

typedef struct {
  buffer requests;
  int count; /* under way */
} pieces;

static inline seam_status pieces_reserve(pieces *p, size_t bytes, size_t limit) {
  if (bytes / limit >= INT32_MAX)
    return FAIL(SEAM_ERR_ARGUMENT, "a message of %zu bytes needs a larger message_limit", bytes);
  return buffer_reserve(&p->requests, (bytes / limit + 1) * sizeof(MPI_Request));
}

/* Sends or receives on the lane's second tag. */
static inline seam_status pieces_move(pieces *p, const tag_pair *l, int rank, char *data,
                                      size_t bytes, size_t limit, bool out) {
  for (size_t at = 0; at < bytes; at += limit, p->count++) {
    const int size = (int)LESSER(bytes - at, limit);
    MPI_Request *request = (MPI_Request *)p->requests.data + p->count;
    if (out)
      TRY_MPI(MPI_Isend(data + at, size, MPI_BYTE, rank, l->tag + 1, l->comm, request));
    else
      TRY_MPI(MPI_Irecv(data + at, size, MPI_BYTE, rank, l->tag + 1, l->comm, request));
  }
  return SEAM_OK;
}

#endif
