/* The collective kernel, for CUDA and HIP, and so in C++. One serves every type and operation.
 * FOR_EACH_LANE lists the lane types with their numbers. */
#include "device/arithmetic.inc"
#include "device/peers.inc"

#include "device/collective_layout.h"

#include "device/collective_link.inc"

enum { CELL_VECTORS = CELL_BYTES / VECTOR_BYTES };

/* A block's call, and the cells of it that are under way. */
typedef struct {
  block_link link;
  const gpu_work *works;
  u32 nworks, kind;
  bool in_windows;
  bool sliced; /* the j-th cell is folded by rank j % ranks alone */
  u64 first;
  u32 count;
} chunk;

/* A thread's vector of a cell. It has no bytes beyond the work's end. */
typedef struct {
  gpu_work work;
  u32 index; /* of the work */
  u64 offset;
  u32 bytes, place;
} piece;

INLINE piece piece_of(const chunk *k, u32 j) {
  u32 low = 0;
  for (u32 high = k->nworks; high - low > 1;) {
    const u32 middle = (low + high) / 2;
    if (k->works[middle].first_cell <= k->first + j)
      low = middle;
    else
      high = middle;
  }
  piece p = {k->works[low], low};
  p.offset = (k->first + j - p.work.first_cell) * CELL_BYTES + THREAD % CELL_VECTORS * VECTOR_BYTES;
  p.bytes = p.offset < p.work.bytes ? (u32)LESSER(p.work.bytes - p.offset, (u64)VECTOR_BYTES) : 0;
  p.place = (k->sliced ? j / k->link.ranks : j) * CELL_VECTORS + THREAD % CELL_VECTORS;
  return p;
}

/* ---- The user's arrays, which may have any alignment ---- */

INLINE gpu_arrays arrays_of(const chunk *k, const piece *p, u32 rank) {
  if (rank == k->link.rank) return p->work.arrays;
  return ((const gpu_arrays *)(k->works + k->nworks))[p->index * k->link.ranks + rank];
}

/* The widest access that suits all of a piece. */
INLINE u32 unit_of(const char *at, u32 bytes) {
  const u32 both = (u32)(u64)at | bytes;
  return both % VECTOR_BYTES == 0 ? VECTOR_BYTES : both % 8 == 0 ? 8 : both % 4 == 0 ? 4 : 1;
}

INLINE vector load_input(const chunk *k, const piece *p, u32 rank, u32 block) {
  const char *at = k->link.mailbox + (arrays_of(k, p, rank).in + block * p->work.bytes + p->offset);
  const u32 unit = unit_of(at, p->bytes);
  if (unit == VECTOR_BYTES) return *(const vector *)at;
  vector g = {0, 0};
  for (u32 j = 0; j * unit < p->bytes; j++)
    set_bits(&g, j, unit,
             unit == 8   ? ((const u64 *)at)[j]
             : unit == 4 ? ((const u32 *)at)[j]
                         : ((const u8 *)at)[j]);
  return g;
}

INLINE void store_output(const chunk *k, const piece *p, u32 rank, u32 block, vector g) {
  char *at = k->link.mailbox + (arrays_of(k, p, rank).out + block * p->work.bytes + p->offset);
  const u32 unit = unit_of(at, p->bytes);
  if (unit == VECTOR_BYTES) {
    *(vector *)at = g;
    return;
  }
  for (u32 j = 0; j * unit < p->bytes; j++) {
    if (unit == 8)
      ((u64 *)at)[j] = bits_at(g, j, 8);
    else if (unit == 4)
      ((u32 *)at)[j] = (u32)bits_at(g, j, 4);
    else
      ((u8 *)at)[j] = (u8)bits_at(g, j, 1);
  }
}

/* What a rank contributes to this one's result. */
INLINE vector term_of(const chunk *k, const piece *p, u32 rank) {
  if (!k->in_windows && rank != k->link.rank) return receive(&k->link, rank, p->place, p->bytes);
  return load_input(k, p, rank, k->kind == REDUCE_SCATTER ? k->link.rank : 0);
}

/* ---- Folding a vector of every rank ---- */

template <typename lane> union vector_of {
  vector whole;
  lane at[VECTOR_BYTES / sizeof(lane)];
};

#define FOR_EACH_VALUE(j, g) UNROLLED for (u32 j = 0; j < VECTOR_BYTES / sizeof *(g).at; j++)

INLINE vector combine_vectors(const gpu_work *w, vector a, vector b) {
#define COMBINE(number, lane)                                                                      \
  case number: {                                                                                   \
    vector_of<lane> x = {a}, y = {b};                                                              \
    FOR_EACH_VALUE(j, x) x.at[j] = combine_##lane(w->op, x.at[j], y.at[j]);                        \
    return x.whole;                                                                                \
  }
  switch (w->lane) { FOR_EACH_LANE(COMBINE) }
  return b;
}

template <typename real> INLINE vector divide(vector sum, u32 divisor) {
  vector_of<real> x = {sum};
  FOR_EACH_VALUE(j, x) x.at[j] /= (real)divisor;
  return x.whole;
}

INLINE vector fold_lanes(const chunk *k, const piece *p) {
  const u32 ranks = k->link.ranks;
  vector result = {0, 0};
  for (u32 rank = 0; rank < ranks; rank++) {
    const vector term = term_of(k, p, rank);
    result = rank ? combine_vectors(&p->work, result, term) : term;
  }
  if (p->work.op != SEAM_MEAN || ranks == 1) return result;
  return p->work.size == sizeof(f64) ? divide<f64>(result, ranks) : divide<f32>(result, ranks);
}

INLINE vector fold_narrow(const chunk *k, const piece *p) {
  const narrow_format format = format_of(p->work.storage);
  const u32 ranks = k->link.ranks, size = p->work.size;
  f32 wide[VECTOR_BYTES];
  for (u32 rank = 0; rank < ranks; rank++) {
    const vector term = term_of(k, p, rank);
    UNROLLED for (u32 j = 0; j < VECTOR_BYTES; j++) {
      if (j * size >= p->bytes) continue;
      const f32 value = widen(format, (u32)bits_at(term, j, size));
      wide[j] = rank ? combine_f32(p->work.op, wide[j], value) : value;
    }
  }
  vector result = {0, 0};
  UNROLLED for (u32 j = 0; j < VECTOR_BYTES; j++) {
    if (j * size >= p->bytes) continue;
    if (p->work.op == SEAM_MEAN && ranks > 1) wide[j] /= (f32)ranks;
    set_bits(&result, j, size, round_to_narrow(format, wide[j]));
  }
  return result;
}

/* One value of every rank's vector. */
typedef struct {
  const vector *terms;
  const gpu_work *work;
  u32 value, count;
} side;

INLINE f64 term_f64(side s, u32 rank) { return from_bits_f64(bits_at(s.terms[rank], s.value, 8)); }

INLINE f32 term_f32(side s, u32 rank) {
  const u32 bits = (u32)bits_at(s.terms[rank], s.value, s.work->size);
  return s.work->storage ? widen(format_of(s.work->storage), bits) : from_bits_f32(bits);
}

#define REAL
#define LANE f64
#include "kernel/group.inc"
#undef LANE
#define LANE f32
#include "kernel/group.inc"

INLINE u64 invariant_bits(side all) {
  if (all.work->size == sizeof(f64)) return to_bits_f64(sum_invariantly_f64(all, all, all.count));
  const f32 sum = sum_invariantly_f32(all, all, all.count);
  return all.work->storage ? round_to_narrow(format_of(all.work->storage), sum) : to_bits_f32(sum);
}

/* Two terms commute, so their plain sum is invariant. */
INLINE vector fold(const chunk *k, const piece *p) {
  if (p->work.op != SEAM_SUM_INVARIANT || k->link.ranks <= 2)
    return p->work.storage ? fold_narrow(k, p) : fold_lanes(k, p);
  vector result = {0, 0}, terms[MOST_GPU_RANKS];
  for (u32 rank = 0; rank < k->link.ranks; rank++) terms[rank] = term_of(k, p, rank);
  for (u32 j = 0; j * p->work.size < p->bytes; j++)
    set_bits(&result, j, p->work.size, invariant_bits(side{terms, &p->work, j, k->link.ranks}));
  return result;
}

/* ---- A chunk's phases. Each visits every `stride`-th cell from the `start`-th. ---- */

#define FOR_EACH_PIECE(p, j, k, start, stride)                                                     \
  for (u32 j = (start) + THREAD / CELL_VECTORS * (stride); j < (k)->count;                         \
       j += BLOCK_THREADS / CELL_VECTORS * (stride))                                               \
    if (const piece p = piece_of(k, j); p.bytes)

INLINE void send_inputs(const chunk *k) {
  const block_link *c = &k->link;
  FOR_EACH_PIECE(p, j, k, 0, 1) {
    FOR_EACH_PEER(peer, c) {
      if (k->sliced && peer != j % c->ranks) continue;
      const u32 block = k->kind == REDUCE_SCATTER ? peer : 0;
      send(c, peer, p.place, load_input(k, &p, c->rank, block), p.bytes);
    }
  }
}

/* This rank's own block goes first, as in place its input may be another's block. */
INLINE void gather_blocks(const chunk *k) {
  const block_link *c = &k->link;
  FOR_EACH_PIECE(p, j, k, 0, 1) {
    const vector own = load_input(k, &p, c->rank, 0);
    store_output(k, &p, c->rank, c->rank, own);
    FOR_EACH_PEER(peer, c) {
      if (k->in_windows)
        store_output(k, &p, peer, c->rank, own);
      else
        store_output(k, &p, c->rank, peer, receive(c, peer, p.place, p.bytes));
    }
  }
}

INLINE void fold_share(const chunk *k) {
  const block_link *c = &k->link;
  FOR_EACH_PIECE(p, j, k, k->sliced ? c->rank : 0, k->sliced ? c->ranks : 1) {
    const vector result = fold(k, &p);
    store_output(k, &p, c->rank, 0, result);
    if (!k->sliced) continue;
    FOR_EACH_PEER(peer, c) {
      if (k->in_windows)
        store_output(k, &p, peer, 0, result);
      else
        send(c, peer, p.place, result, p.bytes);
    }
  }
}

INLINE void take_slices(const chunk *k) {
  const block_link *c = &k->link;
  FOR_EACH_PIECE(p, j, k, 0, 1) {
    const u32 owner = j % c->ranks;
    if (owner != c->rank) store_output(k, &p, c->rank, 0, receive(c, owner, p.place, p.bytes));
  }
}

/* In windows, the ranks say that their arrays are ready, and then that they are done with all. */
INLINE bool run_chunk(chunk *k) {
  block_link *c = &k->link;
  if (!k->in_windows) send_inputs(k);
  arrive(c);
  if (!c->flagged && !all_is_well(c)) return false;
  if (k->kind == ALLGATHER)
    gather_blocks(k);
  else
    fold_share(k);
  if (!k->sliced && !k->in_windows) return !c->flagged || all_is_well(c);
  arrive(c);
  if (!all_is_well(c)) return false;
  if (!k->in_windows) take_slices(k);
  return true;
}

INLINE u32 most_cells(const chunk *k) {
  if (k->link.flagged) return FLAGGED_CELLS;
  return k->in_windows ? 1 << 20 : plain_cells(k->link.ranks) * (k->sliced ? k->link.ranks : 1);
}

KERNEL {
  SHARED u32 stopped;
  chunk k = {{m0, (gpu_report *)m2, &stopped, (u32)NUMBER(CALL_RANK), (u32)NUMBER(CALL_RANKS),
              (u32)NUMBER(CALL_NUMBER), 0, NUMBER(CALL_TIMEOUT),
              NUMBER(CALL_PROTOCOL) == PROTOCOL_FLAGGED},
             (const gpu_work *)m1,
             (u32)NUMBER(CALL_WORKS),
             (u32)NUMBER(CALL_KIND),
             NUMBER(CALL_PROTOCOL) == PROTOCOL_IN_WINDOWS};
  k.sliced = k.kind == ALLREDUCE && !k.link.flagged;
  if (BLOCK == 0 && THREAD == 0 && !NUMBER(CALL_CAPTURED))
    PUBLISH(&k.link.report->started, NUMBER(CALL_NUMBER));
  open_link(&k.link);
  if (!all_is_well(&k.link)) return;
  const u64 end = NUMBER(CALL_CELLS) * (BLOCK + 1) / NUMBER(CALL_BLOCKS);
  for (k.first = NUMBER(CALL_CELLS) * BLOCK / NUMBER(CALL_BLOCKS); k.first < end;
       k.first += k.count) {
    k.count = (u32)LESSER(end - k.first, (u64)most_cells(&k));
    if (!run_chunk(&k)) return;
  }
}
