#include "collective/collective.h"

#include <inttypes.h>

/* No array is this large, and below it no offset overflows. */
#define MOST_PACKED_BYTES ((uint64_t)1 << 56)

enum { COMPARED_WORKS = 64 }; /* beyond which comparing every pair would cost too much */

static seam_status check_work(const seam_work *w, int i, seam_op op, bool has_device) {
  TRY(check_values("works", i, op, w->type, w->size, w->space, has_device || w->count <= 0));
  REQUIRE(w->count >= 0, "works[%d].count is negative: %" PRId64, i, w->count);
  REQUIRE(w->count == 0 || (w->in && w->out), "works[%d].%s is NULL, but its count is %" PRId64, i,
          w->in ? "out" : "in", w->count);
  REQUIRE((uint64_t)(w->in_offset | w->out_offset) <= MOST_PACKED_BYTES,
          "works[%d] has an offset out of range: in_offset %" PRId64 ", out_offset %" PRId64, i,
          w->in_offset, w->out_offset);
  return SEAM_OK;
}

static uint64_t mix(uint64_t digest, uint64_t word) {
  digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return digest ^ digest >> 29;
}

static seam_status append(work_list *list, const collectives *c, const collective_arguments *a,
                          int i) {
  const seam_work *w = &a->works[i];
  const size_t ranks = (size_t)c->team->size;
  TRY(check_work(w, i, a->op, c->device));
  const bool copied = a->op == SEAM_REPLACE, widened = !copied && type_is_narrow(w->type);
  const size_t size = w->type == SEAM_OPAQUE ? (size_t)w->size : type_table[w->type].size;
  const size_t packed = widened ? sizeof(float) : size;
  size_t all_blocks = 0;
  REQUIRE(!__builtin_mul_overflow((size_t)w->count, packed * ranks, &all_blocks) &&
              all_blocks <= MOST_PACKED_BYTES - list->bytes,
          "works[%d].count is %" PRId64 ", which is more than any memory holds", i, w->count);
  call_signature *s = &list->signature;
  s->digest = mix(mix(s->digest, size << 8 | w->type), (uint64_t)w->count);
  s->values += w->count;
  if (w->count == 0) return SEAM_OK;

  bound_work *b = list->end++;
  b->in = (const char *)((uintptr_t)w->in + (size_t)w->in_offset);
  b->out = (char *)((uintptr_t)w->out + (size_t)w->out_offset);
  b->start = copied ? list->bytes : round_up(list->bytes, packed);
  b->bytes = (size_t)w->count * packed;
  b->block = (size_t)w->count * size;
  b->shrink = !widened ? 0 : size == 1 ? 2 : 1;
  b->index = i;
  b->kernel = array_kernel_select(c->isa, a->op, widened ? SEAM_F32 : w->type);
  b->in_bytes = list->kind == REDUCE_SCATTER ? b->block * ranks : b->block;
  b->out_bytes = list->kind == ALLGATHER ? b->block * ranks : b->block;
  b->given = *w;
  list->bytes = b->start + b->bytes;
  list->widened |= widened;
  list->invariant |= b->kernel.op == SEAM_SUM_INVARIANT;
  return SEAM_OK;
}

seam_status works_bind(work_list *list, const collectives *c, const collective_arguments *a) {
  list->repeatable = false;
  REQUIRE(!a->call || a->call->flags == 0, "call.flags is %#x, but collectives have no flags",
          a->call->flags);
  TRY(check_operation(a->op, a->nworks, a->works, "works"));
  TRY(buffer_reserve(&list->memory, (size_t)a->nworks * sizeof(bound_work)));
  list->at = list->end = list->memory.data;
  list->kind = a->kind;
  list->bytes = 0;
  list->widened = list->crossed = list->invariant = false;
  list->signature = (call_signature){.digest = a->kind << 8 | a->op,
                                     .nworks = (uint32_t)a->nworks,
                                     .kind = (uint8_t)a->kind,
                                     .op = (uint8_t)a->op,
                                     .type = a->nworks ? (uint8_t)a->works[0].type : 0};
  for (int i = 0; i < a->nworks; i++) TRY(append(list, c, a, i));
  return SEAM_OK;
}

static bool overlap(const char *a, size_t a_bytes, const char *b, size_t b_bytes) {
  return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
}

static seam_status check_in_place(work_list *list, const bound_work *w, int rank) {
  if (!overlap(w->in, w->in_bytes, w->out, w->out_bytes)) return SEAM_OK;
  const size_t own = w->in_bytes == w->out_bytes ? 0 : (size_t)rank * w->block;
  if (w->in_bytes < w->out_bytes ? w->in == w->out + own : w->out == w->in + own) return SEAM_OK;
  REQUIRE(w->in == w->out,
          "works[%d].in and .out overlap; in place they are equal, or the shorter is this rank's "
          "block of the longer",
          w->index);
  list->crossed = true;
  return SEAM_OK;
}

seam_status works_check_arrays(work_list *list, int rank) {
  for (const bound_work *w = list->at; w < list->end; w++) {
    TRY(check_in_place(list, w, rank));
    for (const bound_work *v = w - LESSER(w - list->at, COMPARED_WORKS); v < w; v++)
      REQUIRE(!overlap(w->out, w->out_bytes, v->out, v->out_bytes) &&
                  !overlap(w->in, w->in_bytes, v->out, v->out_bytes) &&
                  !overlap(w->out, w->out_bytes, v->in, v->in_bytes),
              "works[%d] and works[%d] overlap; only their inputs may", v->index, w->index);
  }
  return SEAM_OK;
}

const bound_work *works_find(const work_list *list, size_t offset) {
  const bound_work *low = list->at, *high = list->end;
  while (low < high) {
    const bound_work *middle = low + (high - low) / 2;
    if (middle->start + middle->bytes <= offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
