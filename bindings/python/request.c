/* seam.Request. While its call is in flight it is in its owner's list, and holds its arrays. If the
 * user drops it then, its memory stays in that list until the owner ends. */
#include "core.h"

request *request_new(handle *owner, Py_ssize_t nholds) {
  request *r = (request *)PyType_GenericAlloc(&request_type, nholds);
  if (r) r->owner = (handle *)Py_NewRef(owner);
  return r;
}

PyObject *request_launch(request *r, seam_status status) {
  if (status == SEAM_OK) {
    r->link = &r->owner->in_flight;
    r->next = *r->link;
    if (r->next) r->next->link = &r->next;
    return (PyObject *)(*r->link = r);
  }
  raise_failure(status, NULL);
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  holds_release(r->holds, Py_SIZE(r));
  Py_DECREF(r);
  PyErr_Restore(type, value, traceback);
  return NULL;
}

static seam_status end_call(request *r) {
  *r->link = r->next;
  if (r->next) r->next->link = r->link;
  r->link = NULL;
  seam_request *ending = r->request; /* left in place, for other threads to find it busy */
  PyThreadState *thread = PyEval_SaveThread();
  const seam_status status = seam_wait(&ending);
  PyEval_RestoreThread(thread);
  r->request = NULL;
  return status;
}

/* A plan has dropped its calls, while a context's collectives run to their end. */
void request_drop(request *r) {
  const bool lost = !r->owner;
  if (!lost) Py_INCREF(r);
  r->dropped = end_call(r) != SEAM_OK;
  holds_release(r->holds, Py_SIZE(r));
  if (lost)
    request_type.tp_free(r);
  else
    Py_DECREF(r);
}

static PyObject *request_wait(request *self, PyObject *Py_UNUSED(ignored)) {
  if (self->dropped) {
    self->dropped = false;
    return raise_failure(SEAM_ERR_STATE,
                         "the plan or context was closed while this call was in flight");
  }
  if (!self->request) Py_RETURN_NONE;
  if (!handle_lock(self->owner)) return NULL;
  const seam_status status = end_call(self);
  self->owner->busy = false;
  holds_release(self->holds, Py_SIZE(self));
  return status == SEAM_OK ? Py_NewRef(Py_None) : raise_failure(status, NULL);
}

/* Tests until the call is ready, or the time is up. */
static PyObject *test_for(request *self, double seconds) {
  if (!self->request) Py_RETURN_TRUE;
  if (!handle_lock(self->owner)) return NULL;
  bool ready = false;
  PyThreadState *thread = PyEval_SaveThread();
  seam_status status = seam_test(self->request, &ready);
  if (seconds > 0 && status == SEAM_OK)
    for (const double end = MPI_Wtime() + seconds;
         status == SEAM_OK && !ready && MPI_Wtime() < end;)
      status = seam_test(self->request, &ready);
  PyEval_RestoreThread(thread);
  self->owner->busy = false;
  return status == SEAM_OK ? PyBool_FromLong(ready) : raise_failure(status, NULL);
}

static PyObject *request_test(request *self, PyObject *Py_UNUSED(ignored)) {
  return test_for(self, 0);
}

static PyObject *request_advance(request *self, PyObject *argument) {
  const long long end = PyLong_AsLongLong(argument);
  if (end == -1 && PyErr_Occurred()) return NULL;
  if (!handle_lock(self->owner)) return NULL;
  PyThreadState *thread = PyEval_SaveThread();
  const seam_status status = seam_gs_advance(self->request, end);
  PyEval_RestoreThread(thread);
  self->owner->busy = false;
  return status == SEAM_OK ? Py_NewRef(Py_None) : raise_failure(status, NULL);
}

static PyObject *request_enter(PyObject *self, PyObject *Py_UNUSED(ignored)) {
  return Py_NewRef(self);
}

/* After an exception the peers may be waiting for this rank elsewhere, so the wait is bounded. */
static PyObject *request_exit(request *self, PyObject *const *args, Py_ssize_t nargs) {
  enum { SECONDS_AFTER_EXCEPTION = 2 };
  if (nargs == 0 || args[0] == Py_None) return request_wait(self, NULL);
  PyObject *ready = test_for(self, SECONDS_AFTER_EXCEPTION);
  if (!ready) return NULL;
  self->given_up = ready == Py_False;
  Py_DECREF(ready);
  return self->given_up ? Py_NewRef(Py_None) : request_wait(self, NULL);
}

static void warn_of_missing_wait(void) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  if (PyErr_WarnEx(PyExc_RuntimeWarning,
                   "a seam.Request was never waited for, so its arrays lack the result; call its "
                   "wait(), or use it in a `with` block",
                   1) < 0)
    PyErr_WriteUnraisable(NULL);
  PyErr_Restore(type, value, traceback);
}

static void request_free(request *self) {
  const bool unfinished = (self->link || self->dropped) && !self->given_up;
  handle *owner = self->owner;
  self->owner = NULL;
  if (!self->link) request_type.tp_free(self);
  if (unfinished) warn_of_missing_wait();
  Py_DECREF(owner);
}

static PyMethodDef methods[] = {
    {"wait", (PyCFunction)request_wait, METH_NOARGS,
     "Ends the call, and raises its failure. Does nothing the second time."},
    {"test", (PyCFunction)request_test, METH_NOARGS,
     "Makes progress, and says whether wait would find all its messages."},
    {"advance", (PyCFunction)request_advance, METH_O,
     "Says that a gather-scatter's first `end` entries are final, so Seam may combine them now."},
    {"__enter__", request_enter, METH_NOARGS, NULL},
    {"__exit__", (PyCFunction)(void (*)(void))request_exit, METH_FASTCALL, NULL},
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
