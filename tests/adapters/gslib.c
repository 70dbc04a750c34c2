/* The gslib drop-in, against the meaning that gslib documents, worked out on every rank. */
#include "abi.h"
#include "fortran_world.h"
#include "suite.h"

#include <float.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { N = 40, WIDTH = 3, IDS = 50 };

static gslib_comm world;

static gslib_comm comm_of(MPI_Comm c) {
  int id = 0, np = 0;
  MPI_Comm_rank(c, &id);
  MPI_Comm_size(c, &np);
  return (gslib_comm){(unsigned)id, (unsigned)np, c};
}

/* Some are zero, flagged or past 32 bits. Rank 2 has none. */
static int64_t id_at(int r, int i) {
  const int64_t k = draw(1, r, i, IDS), id = k % 7 == 0 ? k * 3000000001 : k;
  return r == 2 ? 0 : draw(2, r, i, 4) == 0 ? -id : id;
}

static const int64_t *my_ids(void) {
  static int64_t ids[N];
  for (int i = 0; i < N; i++) ids[i] = id_at(rank, i);
  return ids;
}

static gs_data *set_up(int method) { return gslib_gs_setup(my_ids(), N, &world, 0, method, 0); }

static double value_at(int r, int i, int k) { return 1 + draw(3 + k, r, i, 6); }

static double fold(int op, double a, double b) {
  if (op == GS_ADD || op == GS_MUL) return op == GS_ADD ? a + b : a * b;
  if (op != GS_BPR) return (a < b) == (op == GS_MIN) ? a : b;
  unsigned x = (unsigned)a, y = (unsigned)b;
  while (x && x != y) *(x > y ? &x : &y) >>= 1;
  return x ? x : y;
}

static double identity(int dom, int op) {
  const double most[] = {DBL_MAX, FLT_MAX, INT_MAX, (double)LONG_MAX, (double)LLONG_MAX};
  if (op == GS_MAX) return -most[dom] - (dom == GS_INT);
  return op == GS_MIN ? most[dom] : op == GS_MUL;
}

static double expected(int dom, int op, bool transposed, int i, int k) {
  const int64_t id = id_at(rank, i);
  if (id == 0 || (transposed && id < 0)) return value_at(rank, i, k);
  double result = identity(dom, op);
  for (int r = 0; r < size; r++)
    for (int j = 0; j < N; j++)
      if (llabs(id_at(r, j)) == llabs(id) && (transposed || id_at(r, j) > 0))
        result = fold(op, result, value_at(r, j, k));
  return result;
}

typedef struct {
  int dom;
  bool interleaved;
  union {
    double f64[WIDTH * N];
    float f32[WIDTH * N];
    int i32[WIDTH * N];
    long long i64[WIDTH * N];
  };
  void *fields[WIDTH];
} data;

static void fill(data *d, int dom, bool interleaved) {
  *d = (data){.dom = dom, .interleaved = interleaved};
  for (int k = 0; k < WIDTH; k++) {
    d->fields[k] = (char *)d->f64 + k * N * (dom == GS_FLOAT || dom == GS_INT ? 4 : 8);
    for (int i = 0; i < N; i++) {
      const int at = interleaved ? i * WIDTH + k : k * N + i;
      if (dom == GS_DOUBLE) d->f64[at] = value_at(rank, i, k);
      if (dom == GS_FLOAT) d->f32[at] = (float)value_at(rank, i, k);
      if (dom == GS_INT) d->i32[at] = (int)value_at(rank, i, k);
      if (dom >= GS_LONG) d->i64[at] = (long long)value_at(rank, i, k);
    }
  }
}

/* The first `count` fields are combined, and the rest untouched. */
static void check(const data *d, int op, bool transposed, int count) {
  for (int k = 0; k < WIDTH; k++)
    for (int i = 0; i < N; i++) {
      const int at = d->interleaved ? i * WIDTH + k : k * N + i;
      const double got[] = {d->f64[at], d->f32[at], d->i32[at], (double)d->i64[at]};
      assert_true(got[d->dom < GS_LONG ? d->dom : GS_LONG] ==
                  (k < count ? expected(d->dom, op, transposed, i, k) : value_at(rank, i, k)));
    }
}

static void assert_sums(gs_data *handle) {
  data d;
  fill(&d, GS_DOUBLE, false);
  gslib_gs(d.f64, GS_DOUBLE, GS_ADD, 0, handle, NULL);
  check(&d, GS_ADD, false, 1);
}

static void check_every_form(gs_data *handle, int dom, int op, unsigned t) {
  data one, vec, many;
  for (int split = 0; split < 2; split++) {
    fill(&one, dom, false), fill(&vec, dom, true), fill(&many, dom, false);
    if (split) {
      int tickets[3];
      gslib_igs(one.f64, dom, op, t, handle, NULL, &tickets[0]);
      gslib_igs_vec(vec.f64, WIDTH, dom, op, t, handle, NULL, &tickets[1]);
      gslib_igs_many(many.fields, 2, dom, op, t, handle, NULL, &tickets[2]);
      memset(many.fields, 0, sizeof many.fields);
      for (int i = 0; i < 3; i++) gslib_gs_wait(tickets[(i + rank) % 3]);
    } else {
      gslib_gs(one.f64, dom, op, t, handle, NULL);
      gslib_gs_vec(vec.f64, WIDTH, dom, op, t, handle, NULL);
      gslib_gs_many(many.fields, 2, dom, op, t, handle, NULL);
    }
    check(&one, op, t, 1), check(&vec, op, t, WIDTH), check(&many, op, t, 2);
  }
}

TEST(every_datatype_operation_and_form_keeps_its_meaning) {
  gs_data *handle = set_up(GS_AUTO);
  for (int dom = 0; dom < GS_DOMAINS; dom++)
    for (int op = 0; op < (dom >= GS_INT ? GS_OPS : GS_BPR); op++)
      for (unsigned t = 0; t < 2; t++) check_every_form(handle, dom, op, t);
  gslib_gs_free(handle);
}

TEST(no_values_and_no_ids_need_no_arrays) {
  gs_data *handle = set_up(GS_PAIRWISE);
  data d;
  fill(&d, GS_DOUBLE, false);
  gslib_gs_vec(d.f64, 0, GS_DOUBLE, GS_ADD, 0, handle, NULL);
  gslib_gs_many(NULL, 0, GS_DOUBLE, GS_ADD, 0, handle, NULL);
  check(&d, GS_ADD, false, 0);
  gslib_gs_many(rank == 2 ? (void *[WIDTH]){0} : d.fields, WIDTH, GS_DOUBLE, GS_ADD, 0, handle, 0);
  check(&d, GS_ADD, false, WIDTH);
  gslib_gs_free(handle);
  handle = gslib_gs_setup(NULL, 0, &world, 1, GS_ALL_REDUCE, 0);
  gslib_gs(NULL, GS_INT, GS_MAX, 1, handle, NULL);
  gslib_gs_free(handle);
}

TEST(an_array_listed_twice_is_combined_once) {
  gs_data *handle = set_up(GS_CRYSTAL_ROUTER);
  data d, other, spare;
  fill(&d, GS_DOUBLE, false), fill(&other, GS_DOUBLE, false), fill(&spare, GS_DOUBLE, false);
  int ticket = -1;
  gslib_igs_many((void *[]){other.f64, other.f64}, 2, GS_DOUBLE, GS_MAX, 0, handle, NULL, &ticket);
  void *list[] = {d.fields[1], d.fields[0], d.fields[1], rank == 1 ? spare.f64 : d.fields[0]};
  gslib_gs_many(list, COUNT(list), GS_DOUBLE, GS_ADD, 0, handle, NULL);
  gslib_gs_wait(ticket);
  check(&d, GS_ADD, false, 2), check(&other, GS_MAX, false, 1);
  check(&spare, GS_ADD, false, rank == 1);
  gslib_gs_free(handle);
}

static int first_unflagged(int r, int64_t id) {
  for (int i = 0; i < N; i++)
    if (id_at(r, i) == id) return i;
  return -1;
}

static int64_t unique_id(int i) {
  const int64_t id = llabs(id_at(rank, i));
  int holders[MAX_RANKS], count = 0;
  for (int r = 0; r < size; r++)
    if (first_unflagged(r, id) >= 0) holders[count++] = r;
  return count && holders[id % count] == rank && first_unflagged(rank, id) == i ? id : -id;
}

TEST(unique_makes_gslibs_choice) {
  int64_t ids[N], fortran_ids[N];
  memcpy(ids, my_ids(), sizeof ids);
  memcpy(fortran_ids, ids, sizeof ids);
  gs_data *implied = gslib_gs_setup(ids, N, &world, 1, GS_PAIRWISE, 0);
  assert_memory_equal(ids, fortran_ids, sizeof ids);
  gslib_gs_unique(ids, N, &world);
  fgslib_gs_unique_(fortran_ids, &(int){N}, &(int){FORTRAN_WORLD}, &size);
  for (int i = 0; i < N; i++) assert_true(ids[i] == unique_id(i) && fortran_ids[i] == ids[i]);

  data d;
  fill(&d, GS_DOUBLE, false);
  gslib_gs(d.f64, GS_DOUBLE, GS_ADD, 1, implied, NULL);
  for (int i = 0; i < N; i++)
    assert_true(d.f64[i] ==
                (ids[i] > 0 ? expected(GS_DOUBLE, GS_ADD, true, i, 0) : value_at(rank, i, 0)));
  gslib_gs_free(implied);
}

TEST(the_messages_listed_are_those_received) {
  /* Rank r offers the ids 1 to r, and only listens to the rest. */
  int64_t ids[MAX_RANKS];
  int ones[MAX_RANKS], count = -1, sizes[MAX_RANKS];
  for (int i = 0; i < size; i++) ids[i] = i < rank ? i + 1 : -i - 1, ones[i] = 1;
  gs_data *handle = gslib_gs_setup(ids, (unsigned)size, &world, 0, GS_PAIRWISE, 0);
  gslib_pw_data_nmsg(handle, &count);
  gslib_pw_data_size(handle, sizes);
  assert_int_equal(count, size - 1 - (rank > 0));
  for (int r = 1, m = 0; r < size; r++)
    if (r != rank) assert_int_equal(sizes[m++], r);
  gslib_gs(ones, GS_INT, GS_ADD, 0, handle, NULL);
  assert_int_equal(ones[0], size - 1);
  gslib_gs_free(handle);
}

TEST(the_fortran_calls_number_things_from_one) {
  const int doms[] = {GS_DOUBLE, GS_INT, GS_LONG_LONG}, n = N, two = 2, width = WIDTH;
  const int comm = FORTRAN_WORLD;
  int h = -1, other = -1, tickets[3];
  fgslib_gs_setup_(&other, NULL, &(int){0}, &comm, &size);
  fgslib_gs_setup_pick_(&h, my_ids(), &n, &comm, &size, &(int){GS_PAIRWISE});
  fgslib_gs_free_(&other);
  assert_null(gslib_gs_hf2c(other));
  assert_sums(gslib_gs_hf2c(h));
  for (int c = 0; c < 3 * 4 * 2; c++) {
    const int dom = 1 + c % 3, op = 1 + c / 3 % 4, t = c / 12 * 7, counts[] = {1, WIDTH, 2, WIDTH};
    data d[7];
    for (int i = 0; i < COUNT(d); i++) fill(&d[i], doms[dom - 1], i % 4 == 1);
    void **u = d[2].fields, **v = d[6].fields;
    fgslib_gs_op_(&h, d[0].f64, &dom, &op, &t);
    fgslib_gs_op_vec_(&h, d[1].f64, &width, &dom, &op, &t);
    fgslib_gs_op_many_(&h, u[0], u[1], u[2], u[0], u[0], u[0], &two, &dom, &op, &t);
    fgslib_gs_op_fields_(&h, d[3].f64, &n, &width, &dom, &op, &t);
    fgslib_igs_op_(&h, d[4].f64, &dom, &op, &t, &tickets[0]);
    fgslib_igs_op_vec_(&h, d[5].f64, &width, &dom, &op, &t, &tickets[1]);
    fgslib_igs_op_many_(&h, v[0], v[1], v[2], v[0], v[0], v[0], &two, &dom, &op, &t, &tickets[2]);
    for (int i = 0; i < 3; i++) fgslib_gs_op_wait_(&tickets[i]);
    for (int i = 0; i < COUNT(d); i++) check(&d[i], op - 1, t, counts[i % 4]);
  }
  fgslib_gs_free_(&h);
}

TEST(a_request_for_the_crystal_router_is_honoured_unless_the_environment_overrides_it) {
  const char *forced = getenv("SEAM_OPTIONS");
  const char *expected = forced && strstr(forced, "transport=mpi") ? "mpi" : "crystal";
  gs_data *handle = set_up(GS_CRYSTAL_ROUTER);
  assert_string_equal(seam_gs_transport(latest_gs), expected);
  assert_sums(handle);
  gslib_gs_free(handle);
  int h = -1;
  fgslib_gs_setup_pick_(&h, my_ids(), &(int){N}, &(int){FORTRAN_WORLD}, &size,
                        &(int){GS_CRYSTAL_ROUTER});
  assert_string_equal(seam_gs_transport(latest_gs), expected);
  assert_sums(gslib_gs_hf2c(h));
  fgslib_gs_free_(&h);
}

TEST(the_fortran_calls_also_have_nekbones_names) {
  const int n = N, one = 1, two = 2, width = WIDTH, plain = 0, counts[] = {1, WIDTH, 2, WIDTH};
  int h = -1;
  data d[4];
  for (int i = 0; i < COUNT(d); i++) fill(&d[i], GS_DOUBLE, i == 1);
  void **u = d[2].fields;
  gs_setup_(&h, my_ids(), &n, &(int){FORTRAN_WORLD}, &size);
  gs_op_(&h, d[0].f64, &one, &two, &plain);
  gs_op_vec_(&h, d[1].f64, &width, &one, &two, &plain);
  gs_op_many_(&h, u[0], u[1], u[2], u[0], u[0], u[0], &two, &one, &two, &plain);
  gs_op_fields_(&h, d[3].f64, &n, &width, &one, &two, &plain);
  for (int i = 0; i < COUNT(d); i++) check(&d[i], GS_MUL, false, counts[i]);
  gs_free_(&h);
  assert_null(gslib_gs_hf2c(h));
}

TEST(tickets_are_used_again) {
  enum { CALLS = 100 };
  gs_data *handle = set_up(GS_PAIRWISE);
  data *d = calloc(CALLS, sizeof *d);
  int tickets[CALLS];
  for (int round = 0; round < 3; round++) {
    for (int c = 0; c < CALLS; c++) {
      fill(&d[c], GS_INT, false);
      gslib_igs(d[c].i32, GS_INT, GS_ADD, 0, handle, NULL, &tickets[c]);
      assert_in_range(tickets[c], 0, CALLS - 1);
    }
    for (int c = 0; c < 2 * CALLS; c++) gslib_gs_wait(tickets[(7 * c + round) % CALLS]);
    for (int c = 0; c < CALLS; c++) check(&d[c], GS_ADD, false, 1);
  }
  free(d);
  gslib_gs_free(handle);
}

TEST(a_handle_begins_with_a_communicator_that_outlives_the_callers) {
  const int contexts_before = contexts_made;
  for (int round = 0; round < 3; round++) {
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    const gslib_comm given = comm_of(half);
    gs_data *handle = gslib_gs_setup(&(int64_t){1}, 1, &given, 0, GS_PAIRWISE, 0);
    MPI_Comm_free(&half);
    const gslib_comm *kept = (gslib_comm *)handle;
    assert_true(kept->id == given.id && kept->np == given.np && comm_of(kept->c).id == given.id);
    int by_gs = rank, by_mpi = -1;
    MPI_Allreduce(&rank, &by_mpi, 1, MPI_INT, MPI_SUM, kept->c);
    gslib_gs(&by_gs, GS_INT, GS_ADD, 0, handle, NULL);
    assert_int_equal(by_gs, by_mpi);
    gslib_gs_free(handle);
  }
  assert_in_range(contexts_made - contexts_before, 0, 1);
}

TEST(handles_are_freed_in_any_order_and_reclaimed) {
  gs_data *handles[6];
  handles[0] = set_up(GS_PAIRWISE);
  const int alive = plans;
  for (int i = 1; i < COUNT(handles); i++) handles[i] = set_up(GS_PAIRWISE);
  for (int i = 0; i < COUNT(handles); i++) {
    gslib_gs_free(handles[(i + rank) % COUNT(handles)]);
    gs_data *meanwhile = set_up(GS_PAIRWISE);
    assert_sums(meanwhile);
    gslib_gs_free(meanwhile);
  }
  handles[0] = set_up(GS_PAIRWISE);
  assert_int_equal(plans, alive);
  gslib_gs_free(handles[0]);
}

TEST(a_context_goes_after_its_last_handle) {
  gslib_gs_free(set_up(GS_PAIRWISE));
  const int before = contexts;
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
  const gslib_comm given = comm_of(reversed);
  gs_data *handle = gslib_gs_setup(&(int64_t){1}, 1, &given, 0, GS_PAIRWISE, 0);
  MPI_Comm_free(&reversed);
  for (int freeing = 0; freeing < size; freeing++) {
    assert_int_equal(contexts, before + (size > 1));
    if (rank == freeing) gslib_gs_free(handle);
    gs_data *meanwhile = set_up(GS_PAIRWISE);
    assert_sums(meanwhile);
    gslib_gs_free(meanwhile);
  }
  assert_int_equal(contexts, before);
}

/* Each of these ends the job; CMakeLists.txt has the words. */
static void misuse(const char *how) {
  int h = -1, one = 1;
  double u[N] = {0};
  const int comm = FORTRAN_WORLD;
  fgslib_gs_setup_(&h, my_ids(), &(int){N}, &comm, &(int){(int)world.np});
  if (!strcmp(how, "freed")) fgslib_gs_free_(&h);
  if (!strcmp(how, "ambiguous")) gs_op_(&h, u, &(int){2}, &one, &one);
  if (!strcmp(how, "leaving") && rank == 0) exit(MPI_Finalize());
  if (!strcmp(how, "never_freeing")) exit(MPI_Finalize());
  fgslib_gs_op_(&h, u, &one, &(int){strcmp(how, "disagreeing") ? 1 : 1 + rank}, &one);
  print_message("survived\n");
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  world = comm_of(MPI_COMM_WORLD);
  rank = (int)world.id;
  if (argc > 1) misuse(argv[1]);
  const struct CMUnitTest tests[] = {
      LISTED(every_datatype_operation_and_form_keeps_its_meaning),
      LISTED(no_values_and_no_ids_need_no_arrays),
      LISTED(an_array_listed_twice_is_combined_once),
      LISTED(unique_makes_gslibs_choice),
      LISTED(the_messages_listed_are_those_received),
      LISTED(the_fortran_calls_number_things_from_one),
      LISTED(a_request_for_the_crystal_router_is_honoured_unless_the_environment_overrides_it),
      LISTED(the_fortran_calls_also_have_nekbones_names),
      LISTED(tickets_are_used_again),
      LISTED(a_handle_begins_with_a_communicator_that_outlives_the_callers),
      LISTED(a_context_goes_after_its_last_handle),
      LISTED(handles_are_freed_in_any_order_and_reclaimed)};
  run_suite(tests, COUNT(tests));

  gs_data *freed_late = set_up(GS_PAIRWISE), *never_freed = set_up(GS_PAIRWISE);
  assert_sums(never_freed);
  MPI_Finalize();
  assert_true(plans == 0 && contexts == 0);
  gslib_gs_free(freed_late);
  return EXIT_SUCCESS;
}
