/* The exchanges, blocking and split. */
#include "handle.h"

#include <stdlib.h>
#include <string.h>

/* A split call, found by the ticket that its caller holds. */
typedef struct {
  seam_request *request; /* NULL while the ticket is free */
  scratch copies;
  int next_free;
} split_call;

static scratch split_calls;
static int ntickets, first_free; /* which is ntickets if none is free */

static split_call *take_ticket(int *ticket) {
  REQUIRE(ticket, "the handle to wait on is NULL");
  *ticket = first_free;
  split_call *call =
      (split_call *)reserve(&split_calls, (size_t)*ticket + 1, sizeof *call) + *ticket;
  first_free = *ticket == ntickets ? ++ntickets : call->next_free;
  return call;
}

void gslib_gs_wait(int ticket) {
  REQUIRE(ticket >= 0, "the handle to wait on is negative: %d", ticket);
  split_call *call = ticket < ntickets ? (split_call *)split_calls.data + ticket : NULL;
  if (!call || !call->request) return;
  CHECK(seam_wait(&call->request));
  free(call->copies.data);
  *call = (split_call){.next_free = first_free};
  first_free = ticket;
}

static inline seam_type type_of(int dom) {
  static const seam_type types[GS_DOMAINS] = {SEAM_F64, SEAM_F32, SEAM_I32,
                                              sizeof(long) == 8 ? SEAM_I64 : SEAM_I32, SEAM_I64};
  REQUIRE(dom >= 0 && dom < GS_DOMAINS, "the datatype is %d; gslib's run from 0 to %d", dom,
          GS_DOMAINS - 1);
  return types[dom];
}

/* Blocks unless given a `split` to record the call in. */
static inline void exchange(const gs_data *handle, int op, unsigned transpose, unsigned nfields,
                            const seam_field *fields, split_call *split) {
  static const seam_op ops[GS_OPS] = {SEAM_SUM, SEAM_PROD, SEAM_MIN, SEAM_MAX, SEAM_COMMON_PREFIX};
  static const seam_call transposed = {.flags = SEAM_TRANSPOSE};
  REQUIRE(op >= 0 && op < GS_OPS, "the operation is %d; gslib's run from 0 to %d", op, GS_OPS - 1);
  const seam_call *call = transpose ? &transposed : NULL;
  if (split)
    CHECK(seam_gs_begin(handle->plan.gs, ops[op], (int)nfields, fields, call, &split->request));
  else
    CHECK(seam_gs_apply(handle->plan.gs, ops[op], (int)nfields, fields, call));
}

static inline void exchange_vector(void *u, unsigned vn, int dom, int op, unsigned transpose,
                                   const gs_data *handle, split_call *split) {
  REQUIRE_HANDLE(handle);
  REQUIRE(vn <= SEAM_MAX_ENTRY_BYTES, "an entry has %u values; the limit is %d bytes", vn,
          SEAM_MAX_ENTRY_BYTES);
  const seam_field field = {.data = u, .type = type_of(dom), .components = (int32_t)vn};
  exchange(handle, op, transpose, vn > 0, &field, split);
}

static bool is_repeat(void *const *u, unsigned i) {
  for (unsigned j = 0; j < i; j++)
    if (u[j] == u[i]) return true;
  return false;
}

static size_t count_repeats(void *const *u, unsigned vn) {
  size_t repeats = 0;
  uintptr_t highest = (uintptr_t)u[0];
  for (unsigned i = 1; i < vn; i++) {
    if ((uintptr_t)u[i] > highest)
      highest = (uintptr_t)u[i];
    else
      repeats += u[i] && is_repeat(u, i);
  }
  return repeats;
}

/* Seam refuses an array that is listed twice, and other ranks may list distinct ones there. So each
 * repeat becomes a copy, which contributes and is then dropped. */
static void replace_repeats(void *const *u, unsigned vn, size_t bytes, seam_field *fields,
                            scratch *copies) {
  const size_t repeats = vn > 0 && bytes > 0 ? count_repeats(u, vn) : 0;
  if (repeats == 0) return;
  char *next = reserve(copies, repeats, bytes);
  for (unsigned i = 1; i < vn; i++) {
    if (!u[i] || !is_repeat(u, i)) continue;
    fields[i].data = memcpy(next, u[i], bytes);
    next += bytes;
  }
}

static void exchange_many(void *const *u, unsigned vn, int dom, int op, unsigned transpose,
                          gs_data *handle, split_call *split) {
  REQUIRE_HANDLE(handle);
  REQUIRE(vn <= SEAM_MAX_FIELDS, "there are %u arrays; the limit is %d", vn, SEAM_MAX_FIELDS);
  REQUIRE(u || vn == 0 || handle->n == 0, "the list of arrays is NULL");
  const seam_type type = type_of(dom);
  seam_field *fields = reserve(&handle->fields, vn, sizeof *fields);
  for (unsigned i = 0; i < vn; i++) fields[i] = (seam_field){.data = u ? u[i] : NULL, .type = type};
  replace_repeats(u, vn, handle->n * domain_size(dom), fields,
                  split ? &split->copies : &handle->copies);
  exchange(handle, op, transpose, vn, fields, split);
}

void gslib_gs(void *u, int dom, int op, unsigned transpose, gs_data *handle, void *buffer) {
  (void)buffer;
  exchange_vector(u, 1, dom, op, transpose, handle, NULL);
}

void gslib_gs_vec(void *u, unsigned vn, int dom, int op, unsigned transpose, gs_data *handle,
                  void *buffer) {
  (void)buffer;
  exchange_vector(u, vn, dom, op, transpose, handle, NULL);
}

void gslib_gs_many(void *const *u, unsigned vn, int dom, int op, unsigned transpose,
                   gs_data *handle, void *buffer) {
  (void)buffer;
  exchange_many(u, vn, dom, op, transpose, handle, NULL);
}

void gslib_igs(void *u, int dom, int op, unsigned transpose, gs_data *handle, void *buffer,
               int *ticket) {
  gslib_igs_vec(u, 1, dom, op, transpose, handle, buffer, ticket);
}

void gslib_igs_vec(void *u, unsigned vn, int dom, int op, unsigned transpose, gs_data *handle,
                   void *buffer, int *ticket) {
  (void)buffer;
  exchange_vector(u, vn, dom, op, transpose, handle, take_ticket(ticket));
}

void gslib_igs_many(void *const *u, unsigned vn, int dom, int op, unsigned transpose,
                    gs_data *handle, void *buffer, int *ticket) {
  (void)buffer;
  exchange_many(u, vn, dom, op, transpose, handle, take_ticket(ticket));
}
