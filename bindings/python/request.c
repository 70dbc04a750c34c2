/* seam.Request. Its owner keeps it, and so its arrays, until it is waited for or dropped. */
#include "core.h"

request *request_new(handle *owner, Py_ssize_t nholds) {
  request *r = (request *)PyType_GenericAlloc(&request_type, nholds);
  if (!r) return NULL;
  r->owner = (handle *)Py_NewRef(owner);
  if (!owner->in_flight) owner->in_flight = PySet_New(NULL);
  if (!owner->in_flight || PySet_Add(owner->in_flight, (PyObject *)r) < 0) Py_CLEAR(r);
  return r;
}

static void retire(request *r) {
  PySet_Discard(r->owner->in_flight, (PyObject *)r);
  holds_release(r->holds, Py_SIZE(r));
}

PyObject *request_launch(request *r, seam_status status) {
  if (status == SEAM_OK) return (PyObject *)r;
  raise_failure(status, NULL);
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  retire(r);
  Py_DECREF(r);
  PyErr_Restore(type, value, traceback);
  return NULL;
}

static seam_status end_call(request *r) {
  seam_request *ending = r->request; /* left in place, for other threads to find it busy */
  PyThreadState *thread = PyEval_SaveThread();
  const seam_status status = seam_wait(&ending);
  PyEval_RestoreThread(thread);
  r->request = NULL;
  return status;
}

/* A plan has dropped its calls, while a context's collectives run to their end. */
void request_drop(request *r) {
  r->dropped = end_call(r) != SEAM_OK;
  retire(r);
}

static PyObject *request_wait(request *self, PyObject *Py_UNUSED(ignored)) {
  if (self->dropped) {
    self->dropped = false;
    return raise_failure(SEAM_ERR_STATE,
                         "the plan or context was closed while this call was in flight");
  }
  if (!self->request) Py_RETURN_NONE;
  if (!handle_acquire(self->owner)) return NULL;
  const seam_status status = end_call(self);
  self->owner->busy = false;
  retire(self);
  return status == SEAM_OK ? Py_NewRef(Py_None) : raise_failure(status, NULL);
}

static PyObject *request_test(request *self, PyObject *Py_UNUSED(ignored)) {
  if (!self->request) Py_RETURN_TRUE;
  if (!handle_acquire(self->owner)) return NULL;
  bool ready = false;
  PyThreadState *thread = PyEval_SaveThread();
  const seam_status status = seam_test(self->request, &ready);
  PyEval_RestoreThread(thread);
  self->owner->busy = false;
  return status == SEAM_OK ? PyBool_FromLong(ready) : raise_failure(status, NULL);
}

static PyObject *request_advance(request *self, PyObject *argument) {
  const long long end = PyLong_AsLongLong(argument);
  if (end == -1 && PyErr_Occurred()) return NULL;
  if (!handle_acquire(self->owner)) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  const seam_status status = seam_gs_advance(self->request, end);
  PyEval_RestoreThread(thread);
  self->owner->busy = false;
  return status == SEAM_OK ? Py_NewRef(Py_None) : raise_failure(status, NULL);
}

static PyObject *request_enter(PyObject *self, PyObject *Py_UNUSED(ignored)) {
  return Py_NewRef(self);
}

static void request_free(request *self) {
  Py_DECREF(self->owner);
  Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"wait", (PyCFunction)request_wait, METH_NOARGS,
     "Ends the call, and raises its failure. Does nothing the second time."},
    {"test", (PyCFunction)request_test, METH_NOARGS,
     "Makes progress, and says whether wait would find all its messages."},
    {"advance", (PyCFunction)request_advance, METH_O,
     "Says that a gather-scatter's first `end` entries are final, so Seam may combine them now."},
    {"__enter__", request_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)request_wait, METH_VARARGS, NULL},
    {0}};

PyTypeObject request_type = {.ob_base = {PyObject_HEAD_INIT(NULL) 0},
                             .tp_name = "seam.Request",
                             .tp_doc =
                                 "A split call in flight. Leaving a `with` block waits for it.",
                             .tp_basicsize = sizeof(request),
                             .tp_itemsize = sizeof(hold),
                             .tp_flags = Py_TPFLAGS_DEFAULT,
                             .tp_dealloc = (destructor)request_free,
                             .tp_methods = methods};
