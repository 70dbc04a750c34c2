/* seam._core: the calls whose cost matters. The rest reach libseam through ctypes. */
#ifndef SEAM_BINDINGS_PYTHON_CORE_H
#define SEAM_BINDINGS_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "calls.h"

/* The base of contexts and plans. */
typedef struct {
  PyObject ob_base;
  void *pointer;             /* NULL once closed */
  long long entries;         /* of a gather-scatter; a forest's leaf positions; a context's ranks */
  long long roots, gathered; /* of a forest: its roots, and the leaves that hang from them */
  PyObject *shape;           /* a tuple: that of the ids, also for their forest; else NULL */
  bool busy;                 /* some thread is inside Seam with it */
  struct request *in_flight; /* the newest; the list holds no references */
} handle;

/* What keeps an array alive and in place: an exported buffer, or a seam.Field. */
typedef struct {
  Py_buffer view;
  PyObject *field;
  Py_ssize_t flat_length; /* negative unless the array has one axis */
} hold;

typedef struct request {
  PyVarObject ob_base;
  seam_request *request;        /* NULL once it has ended */
  handle *owner;                /* NULL once the user has dropped the request */
  struct request *next, **link; /* in flight, `link` is what points at this one; else NULL */
  bool given_up;                /* after an exception, so there is no need to warn */
  bool dropped;                 /* by closing the plan, and the user has not been told yet */
  hold holds[];
} request;

/* An array argument, whichever protocol it came by. */
typedef struct {
  seam_field field; /* data, type, size and space */
  bool read_only, truth;
  void *stream; /* on which its pending work is queued, or NULL */
  int ndim;
  const Py_ssize_t *shape, *strides;
  Py_ssize_t storage[2][PyBUF_MAX_NDIM];
} array;

extern PyTypeObject request_type;

/* From the package: the class Field, a function from a status to its exception, and one from any
 * operation to a seam.Op. */
extern PyObject *field_class, *make_failure, *read_op;

/* Returns -1 with an exception set if the array does not fit the plan. */
int shape_count_entry_axes(const handle *plan, exchange_kind kind, int list, const array *a);

/* These return false or NULL with an exception set. */
bool array_read(PyObject *object, PyObject *stream, hold *h, array *a);
bool shape_check_lengths(const handle *forest, exchange_kind kind, const Py_ssize_t lengths[2]);
bool handle_lock(handle *h);
PyObject *raise_failure(seam_status status, const char *words);
PyObject *handle_exchange(handle *self, PyObject *const *args, Py_ssize_t nargs);
request *request_new(handle *owner, Py_ssize_t nholds);

/* Takes the reference, and returns it once the request is among its owner's. */
PyObject *request_launch(request *r, seam_status status);

/* After its owner is destroyed or released. */
void request_drop(request *r);

void holds_release(hold *holds, Py_ssize_t count);

#endif
