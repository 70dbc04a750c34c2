/* seam._core: the calls whose cost matters. The rest reach libseam through ctypes. */
#ifndef SEAM_BINDINGS_PYTHON_CORE_H
#define SEAM_BINDINGS_PYTHON_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "calls.h"

/* The base of contexts and plans. Freeing one never calls Seam, as that would be collective. */
typedef struct {
  PyObject ob_base;
  void *pointer;       /* NULL once closed */
  long long entries;   /* of a gather-scatter; a context's ranks */
  bool busy;           /* some thread is inside Seam with it */
  PyObject *in_flight; /* a set of requests, or NULL; the collector does not see this cycle */
} handle;

/* What keeps an array alive and in place: an exported buffer, or a seam.Field. */
typedef struct {
  Py_buffer view;
  PyObject *field;
} hold;

typedef struct {
  PyVarObject ob_base;
  seam_request *request; /* NULL once it has ended */
  handle *owner;
  bool dropped; /* by closing the plan, and the user has not been told yet */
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

/* From the package: the class Field, and a function from a status to its exception. */
extern PyObject *field_class, *make_failure;

/* These return false or NULL with an exception set. */
bool array_read(PyObject *object, PyObject *stream, hold *h, array *a);
bool handle_acquire(handle *h);
PyObject *raise_failure(seam_status status, const char *words);
PyObject *handle_exchange(handle *self, PyObject *const *args, Py_ssize_t nargs);
request *request_new(handle *owner, Py_ssize_t nholds);

/* Takes the reference, and returns it once the request is among its owner's. */
PyObject *request_launch(request *r, seam_status status);

/* After its owner is destroyed. */
void request_drop(request *r);

void holds_release(hold *holds, Py_ssize_t count);

#endif
