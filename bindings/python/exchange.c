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

static bool is_in_fortran_order(const array *a) {
  axis all = NO_AXIS;
  for (int d = 0; d < a->ndim; d++) axis_extend(&all, a->shape[d], a->strides[d]);
  return steps_by(all, a->field.size);
}

static bool refuse_layout(const array *a, const char *words) {
  if (strcmp(words, NOT_CONTIGUOUS) != 0)
    PyErr_Format(PyExc_ValueError, "the array %s", words);
  else if (is_in_fortran_order(a))
    fault(
        "the array is in Fortran order, so its entries are not contiguous in C order; allocate it "
        "with order='C', or pass its transpose .T, and that of any ids");
  else
    PyErr_Format(PyExc_ValueError,
                 "the array %s; pass np.ascontiguousarray(array), and read the result from that",
                 words);
  return false;
}

/* Only a seam.Field is ever opaque. */
static bool refuse_opaque(PyObject *field, seam_op op) {
  PyObject *dtype = PyObject_GetAttrString(field, "_dtype");
  if (dtype)
    PyErr_Format(
        PyExc_ValueError,
        "the array has the dtype %S, which is opaque to Seam, and %s is not defined on the "
        "type opaque; convert it with astype to %s",
        dtype, seam_op_name(op),
        op == SEAM_MINLOC || op == SEAM_MAXLOC
            ? "an aligned pair, such as np.dtype('f8,i4', align=True)"
            : "int32, int64, float32, float64 or another dtype that Seam computes on");
  Py_XDECREF(dtype);
  return false;
}

static bool bind_field(binding *b, int list, PyObject *object, seam_field *field) {
  array a;
  hold *h = &b->holds[b->nholds++];
  if (!array_read(object, b->stream, h, &a)) return false;
  h->flat_length = a.ndim == 1 ? a.shape[0] : -1;
  if (exchange_forms[b->x.kind].written[list] && a.read_only)
    return fault("the array is read-only, and Seam does not copy arrays");
  if (a.stream && !b->stream_given) {
    if (b->call.stream && b->call.stream != a.stream)
      return fault("the arrays are on different streams; order their work, and pass stream=");
    b->call.stream = a.stream;
  }
  const int entry_axes = shape_count_entry_axes(b->plan, b->x.kind, list, &a);
  if (entry_axes < 0) return false;
  axis entries = NO_AXIS, components = NO_AXIS;
  for (int d = a.ndim - 1; d >= 0; d--)
    axis_extend(d < entry_axes ? &entries : &components, a.shape[d], a.strides[d]);
  *field = a.field;
  const char *words = layout_field(field, entries, components);
  if (!words && a.truth) words = layout_check_truth(b->x.op);
  if (words) return refuse_layout(&a, words);
  return is_undefined_on_opaque(field->type, b->x.op) ? refuse_opaque(h->field, b->x.op) : true;
}

static bool bind_list(binding *b, int k, PyObject *list) {
  for (int i = 0;; i++) {
    /* Checked each time, since reading an array can run code that changes the list. */
    if (count_of(list) != b->x.nfields)
      return fault("the number of fields differs from that of the first argument");
    if (i == b->x.nfields) return true;
    b->item = is_list(list) ? i : -1;
    PyObject *object = Py_NewRef(is_list(list) ? PySequence_Fast_GET_ITEM(list, i) : list);
    const bool bound = bind_field(b, k, object, &b->x.lists[k][i]);
    Py_DECREF(object);
    if (!bound) return false;
    b->item = -1;
  }
}

static bool bind_op(binding *b, PyObject *given) {
  PyObject *number = PyLong_Check(given) ? Py_NewRef(given) : PyObject_CallOneArg(read_op, given);
  if (!number) return false;
  const long op = PyLong_AsLong(number);
  Py_DECREF(number);
  b->x.op = (seam_op)op;
  return (op >= 0 && op <= INT_MAX) || fault("this is not a seam.Op");
}

/* Inner products have the array of their results after their two lists. */
static bool bind_results(binding *b, PyObject *results) {
  b->list = "results";
  b->item = -1;
  if (b->x.nfields == 0) return true;
  array a;
  if (!array_read(results, Py_None, &b->holds[b->nholds++], &a)) return false;
  b->x.results = a.field.data;
  const bool fits = a.ndim == 0 ? b->x.nfields == 1
                                : a.ndim == 1 && a.shape[0] == b->x.nfields &&
                                      (a.shape[0] == 1 || a.strides[0] == sizeof(double));
  return (fits && a.field.type == SEAM_F64 && a.field.space == SEAM_HOST && !a.read_only) ||
         fault("this must be a writable, contiguous float64 array on the host, with one value for "
               "each pair");
}

static bool bind_call(binding *b, PyObject *const *args, seam_field *fields) {
  b->x.call = &b->call;
  b->list = "op";
  if (!bind_op(b, args[OP])) return false;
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
    if (!bind_list(b, k, args[LISTS + k])) return false;
  }
  for (int i = 0; form->nlists > 1 && i < b->x.nfields; i++) {
    const Py_ssize_t lengths[] = {b->holds[i].flat_length, b->holds[b->x.nfields + i].flat_length};
    b->item = b->x.nfields > 1 ? i : -1;
    if (!shape_check_lengths(b->plan, b->x.kind, lengths)) return false;
  }
  return b->x.kind != GS_DOT || bind_results(b, args[LISTS + 2]);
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
  if (kind < 0 || kind >= EXCHANGE_KINDS ||
      nargs != LISTS + exchange_forms[kind].nlists + (kind == GS_DOT))
    return PyErr_Format(PyExc_TypeError, "these are not the arguments of an exchange");
  if (!handle_lock(self)) return NULL;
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
