/* Handle._exchange: from Python's arguments to a call of seam.h. */
#include "core.h"

#include "layout.h"

enum { KIND, SPLIT, OP, FLAGS, STREAM, LISTS };
enum { FIELDS_ON_STACK = 12 };

/* One call's arguments as they are bound. A function that returns false has set an exception. */
typedef struct {
  exchange x;
  seam_call call;
  handle *plan;
  PyObject *stream;
  bool stream_given;
  hold *holds;
  Py_ssize_t nholds;
  const char *list; /* where binding has got to, for the message */
  Py_ssize_t item;  /* negative outside a list */
} binding;

static bool fault(const char *words) {
  PyErr_SetString(PyExc_ValueError, words);
  return false;
}

static bool is_list(PyObject *o) { return PyList_Check(o) || PyTuple_Check(o); }
static Py_ssize_t count_of(PyObject *o) { return is_list(o) ? Py_SIZE(o) : 1; }

/* Any further axes also hold no entries, so only the shape of the ids can tell which are the
 * components that the other ranks have. */
static int count_empty_axes(const binding *b, const array *a, int fewest) {
  PyObject *shape = PyObject_GetAttrString((PyObject *)b->plan, "_shape");
  if (!shape) return -1;
  const int ndim = (int)PyTuple_Size(shape);
  bool like_ids = ndim <= a->ndim;
  for (int d = 0; like_ids && d < ndim; d++)
    like_ids = PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, d)) == a->shape[d];
  Py_DECREF(shape);
  return like_ids ? ndim : fewest;
}

/* The entries lie along the first axis or, in a gather-scatter, along as many as the ids fill. */
static int count_entry_axes(const binding *b, const array *a) {
  if (is_collective(b->x.kind)) return a->ndim;
  int axes = a->ndim > 0;
  if (!is_gather_scatter(b->x.kind)) return axes;
  int64_t entries = axes ? a->shape[0] : 1;
  while (axes < a->ndim && (b->plan->entries ? entries < b->plan->entries : entries > 0))
    entries *= a->shape[axes++];
  if (entries == b->plan->entries) return entries ? axes : count_empty_axes(b, a, axes);
  PyObject *shape = PyTuple_New(a->ndim);
  for (int d = 0; shape && d < a->ndim; d++)
    PyTuple_SET_ITEM(shape, d, PyLong_FromSsize_t(a->shape[d]));
  if (shape)
    PyErr_Format(PyExc_ValueError,
                 "the array has the shape %R, but its first axes must hold the plan's %lld entries",
                 shape, b->plan->entries);
  Py_XDECREF(shape);
  return -1;
}

static bool bind_field(binding *b, PyObject *object, bool written, seam_field *field) {
  array a;
  if (!array_read(object, b->stream, &b->holds[b->nholds++], &a)) return false;
  if (written && a.read_only) return fault("the array is read-only, and Seam does not copy arrays");
  if (a.stream && !b->stream_given) {
    if (b->call.stream && b->call.stream != a.stream)
      return fault("the arrays are on different streams; order their work, and pass stream=");
    b->call.stream = a.stream;
  }
  const int entry_axes = count_entry_axes(b, &a);
  if (entry_axes < 0) return false;
  axis entries = NO_AXIS, components = NO_AXIS;
  for (int d = a.ndim - 1; d >= 0; d--)
    axis_extend(d < entry_axes ? &entries : &components, a.shape[d], a.strides[d]);
  *field = a.field;
  const char *words = layout_field(field, entries, components);
  if (!words && a.truth) words = layout_check_truth(b->x.op);
  if (words) PyErr_Format(PyExc_ValueError, "the array %s", words);
  return !words;
}

static bool bind_list(binding *b, PyObject *list, bool written, seam_field *fields) {
  for (int i = 0;; i++) {
    /* Checked each time, since reading an array can run code that changes the list. */
    if (count_of(list) != b->x.nfields)
      return fault("the number of fields differs from that of the first argument");
    if (i == b->x.nfields) return true;
    b->item = is_list(list) ? i : -1;
    PyObject *object = Py_NewRef(is_list(list) ? PySequence_Fast_GET_ITEM(list, i) : list);
    const bool bound = bind_field(b, object, written, &fields[i]);
    Py_DECREF(object);
    if (!bound) return false;
    b->item = -1;
  }
}

static bool bind_call(binding *b, PyObject *const *args, seam_field *fields) {
  b->x.call = &b->call;
  b->list = "op";
  const long op = PyLong_AsLong(args[OP]);
  if (op < 0 || op > INT_MAX) return fault("this is not a seam.Op");
  b->x.op = (seam_op)op;
  b->list = "transpose";
  const int transposed = PyObject_IsTrue(args[FLAGS]);
  if (transposed < 0) return false;
  b->call.flags = transposed ? SEAM_TRANSPOSE : 0;
  b->list = "stream";
  if (b->stream != Py_None) {
    b->call.stream = PyLong_AsVoidPtr(b->stream);
    if (PyErr_Occurred()) return fault("this is not the address of a stream, as an int");
    b->stream_given = b->call.stream;
  }
  const exchange_form *form = &exchange_forms[b->x.kind];
  for (int k = 0; k < form->nlists; k++) {
    b->list = form->names[k];
    b->x.lists[k] = fields + k * b->x.nfields;
    if (!bind_list(b, args[LISTS + k], form->written[k], b->x.lists[k])) return false;
  }
  return true;
}

/* Turns the pending exception into the exchange's failure, so that the peers do not wait. Only an
 * interrupt stays pending. */
static seam_status refuse(binding *b) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  PyObject *cause = b->item < 0 ? PyUnicode_FromFormat("%s: %S", b->list, value)
                                : PyUnicode_FromFormat("%s[%zd]: %S", b->list, b->item, value);
  const char *words = cause ? PyUnicode_AsUTF8(cause) : NULL;
  const seam_status status = exchange_refuse(&b->x, words ? words : "a field cannot be read");
  Py_XDECREF(cause);
  PyErr_Restore(type, value, traceback);
  if (PyErr_ExceptionMatches(PyExc_Exception)) PyErr_Clear();
  return status;
}

static seam_status run(binding *b) {
  PyThreadState *thread = PyEval_SaveThread();
  const seam_status status = exchange_run(&b->x);
  PyEval_RestoreThread(thread);
  return status;
}

static PyObject *run_split(binding *b, PyObject *const *args, seam_field *fields,
                           Py_ssize_t count) {
  request *r = request_new(b->plan, count);
  if (!r) return raise_failure(refuse(b), NULL);
  b->holds = r->holds;
  b->x.request = &r->request;
  return request_launch(r, bind_call(b, args, fields) ? run(b) : refuse(b));
}

static PyObject *run_blocking(binding *b, PyObject *const *args, seam_field *fields,
                              Py_ssize_t count) {
  hold few[FIELDS_ON_STACK];
  b->holds = count <= FIELDS_ON_STACK ? few : PyMem_New(hold, (size_t)count);
  const bool bound = b->holds ? bind_call(b, args, fields) : fault("there is no memory for them");
  const seam_status status = bound ? run(b) : refuse(b);
  PyObject *result = status == SEAM_OK ? Py_NewRef(Py_None) : raise_failure(status, NULL);
  holds_release(b->holds, b->nholds);
  if (b->holds != few) PyMem_Free(b->holds);
  return result;
}

PyObject *handle_exchange(handle *self, PyObject *const *args, Py_ssize_t nargs) {
  const long kind = nargs > LISTS ? PyLong_AsLong(args[KIND]) : -1;
  if (kind < 0 || kind >= EXCHANGE_KINDS || nargs != LISTS + exchange_forms[kind].nlists)
    return PyErr_Format(PyExc_TypeError, "these are not the arguments of an exchange");
  if (!handle_acquire(self)) return NULL;
  const Py_ssize_t nfields = count_of(args[LISTS]), count = nfields * (nargs - LISTS);
  binding b = {.x = {.kind = (exchange_kind)kind,
                     .ranks = (int)self->entries,
                     .plan = self->pointer,
                     .nfields = (int)nfields},
               .plan = self,
               .stream = args[STREAM],
               .list = exchange_forms[kind].names[0],
               .item = -1};
  seam_field few[FIELDS_ON_STACK], *fields = few;
  if (count > FIELDS_ON_STACK)
    fields = nfields <= SEAM_MAX_FIELDS ? PyMem_New(seam_field, (size_t)count) : NULL;
  PyObject *result;
  if (fields) {
    result = (args[SPLIT] == Py_True ? run_split : run_blocking)(&b, args, fields, count);
  } else {
    PyErr_Format(PyExc_ValueError, "%zd fields are too many; the limit is %d, memory allowing",
                 nfields, SEAM_MAX_FIELDS);
    result = raise_failure(refuse(&b), NULL);
  }
  if (fields != few) PyMem_Free(fields);
  self->busy = false;
  return result;
}
