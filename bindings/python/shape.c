/* Which axes of an array hold the entries, and the shapes that would be ambiguous. */
#include "core.h"

typedef enum { OTHER, ROOTS, LEAVES, GATHERED } role;

static const role roles[EXCHANGE_KINDS][MOST_LISTS] = {[BCAST] = {ROOTS, LEAVES},
                                                       [REDUCE] = {LEAVES, ROOTS},
                                                       [FETCH_AND_OP] = {LEAVES, ROOTS, LEAVES},
                                                       [GATHER] = {LEAVES, GATHERED},
                                                       [SCATTER] = {GATHERED, LEAVES}};

static int refuse_shape(const handle *plan, const array *a, const char *remedy) {
  PyObject *shape = PyTuple_New(a->ndim);
  for (int d = 0; shape && d < a->ndim; d++)
    PyTuple_SET_ITEM(shape, d, PyLong_FromSsize_t(a->shape[d]));
  if (shape)
    PyErr_Format(PyExc_ValueError,
                 "the array has the shape %R, but the plan's %lld entries have the shape %R; %s",
                 shape, plan->entries, plan->shape, remedy);
  Py_XDECREF(shape);
  return -1;
}

static int count_id_axes(const handle *plan) { return (int)PyTuple_GET_SIZE(plan->shape); }

static Py_ssize_t id_extent(const handle *plan, int d) {
  return PyLong_AsSsize_t(PyTuple_GET_ITEM(plan->shape, d));
}

static bool begins_like_ids(const handle *plan, const array *a) {
  bool alike = count_id_axes(plan) <= a->ndim;
  for (int d = 0; alike && d < count_id_axes(plan); d++) alike = id_extent(plan, d) == a->shape[d];
  return alike;
}

/* Whether merging neighbouring axes turns one of the two shapes into the other, as it turns
 * (5, 3, 3) into (5, 9), and never (5, 3) into (3, 5). They hold equally many entries. */
static bool one_merges_into_other(const handle *plan, const array *a) {
  bool ids_are_finer = false, array_is_finer = false;
  Py_ssize_t of_ids = 1, of_array = 1; /* the products of the axes passed so far */
  for (int i = 0, j = 0; of_ids < plan->entries || of_array < plan->entries;) {
    const Py_ssize_t least = Py_MIN(of_ids, of_array);
    ids_are_finer |= of_ids < of_array;
    array_is_finer |= of_array < of_ids;
    while (of_ids == least) of_ids *= id_extent(plan, i++);
    while (of_array == least) of_array *= a->shape[j++];
  }
  return !ids_are_finer || !array_is_finer;
}

/* A gather-scatter's entries fill as many axes as they need. The leaves of its forest may too. */
int shape_count_entry_axes(const handle *plan, exchange_kind kind, int list, const array *a) {
  if (is_collective(kind)) return a->ndim;
  const int first = a->ndim > 0;
  const bool required = is_gather_scatter(kind);
  if (!required && (!plan->shape || roles[kind][list] != LEAVES)) return first;
  int axes = first;
  int64_t entries = axes ? a->shape[0] : 1;
  while (axes < a->ndim && (plan->entries ? entries < plan->entries : entries > 0))
    entries *= a->shape[axes++];
  if (entries != plan->entries)
    return required
               ? refuse_shape(plan, a, "they must fill its first axes, and components the rest")
               : first;
  /* With no entries, only the ids' shape tells which axes are the other ranks' components. */
  if (entries == 0) return begins_like_ids(plan, a) ? count_id_axes(plan) : axes;
  if (axes > 1 && !one_merges_into_other(plan, a))
    return refuse_shape(plan, a, "transpose one of them, or reshape it if the order is right");
  return axes;
}

/* A forest's arrays may be longer than it needs. But two flat ones that are both k times too long
 * more likely hold k components. */
bool shape_check_lengths(const handle *forest, exchange_kind kind, const Py_ssize_t lengths[2]) {
  if (roles[kind][0] == OTHER || lengths[0] < 0 || lengths[1] < 0) return true;
  const int leaves = roles[kind][1] == LEAVES, others = !leaves;
  int64_t needed[2];
  needed[leaves] = forest->entries;
  needed[others] = roles[kind][others] == ROOTS ? forest->roots : forest->gathered;
  const int known = needed[leaves] > 0 ? leaves : others;
  if (needed[known] == 0 || lengths[known] < 2 * needed[known]) return true;
  const int64_t k = lengths[known] / needed[known];
  const bool share_array = lengths[0] == lengths[1] && needed[others] <= needed[leaves];
  if (lengths[leaves] != k * needed[leaves] ||
      (lengths[others] != k * needed[others] && !share_array))
    return true;
  const char *const *names = exchange_forms[kind].names;
  PyErr_Format(PyExc_ValueError,
               "%s has the shape (%zd,) and %s (%zd,), but the forest needs %lld and %lld entries; "
               "state %lld components with reshape(-1, %lld), or one with reshape(-1, 1)",
               names[0], lengths[0], names[1], lengths[1], (long long)needed[0],
               (long long)needed[1], (long long)k, (long long)k);
  return false;
}
