/* The module, and the base class of contexts and plans. */
#include "core.h"

#include <structmember.h>

PyObject *field_class, *make_failure, *read_op;

/* Keeps an exception that is pending already. NULL words stand for seam_last_error(). */
PyObject *raise_failure(seam_status status, const char *words) {
  if (PyErr_Occurred()) return NULL;
  PyObject *failure =
      PyObject_CallFunction(make_failure, "iy", (int)status, words ? words : seam_last_error());
  if (failure) PyErr_SetObject((PyObject *)Py_TYPE(failure), failure);
  Py_XDECREF(failure);
  return NULL;
}

bool handle_lock(handle *h) {
  if (!h->pointer) return raise_failure(SEAM_ERR_STATE, "this context or plan is closed");
  if (h->busy) return raise_failure(SEAM_ERR_STATE, "another thread is using this context or plan");
  h->busy = true;
  return true;
}

static PyObject *lock(handle *self, PyObject *Py_UNUSED(ignored)) {
  return handle_lock(self) ? PyLong_FromVoidPtr(self->pointer) : NULL;
}

static PyObject *unlock(handle *self, PyObject *Py_UNUSED(ignored)) {
  self->busy = false;
  Py_RETURN_NONE;
}

static PyObject *forget(handle *self, PyObject *Py_UNUSED(ignored)) {
  self->pointer = NULL;
  while (self->in_flight) request_drop(self->in_flight);
  Py_RETURN_NONE;
}

static void handle_free(handle *self) {
  Py_XDECREF(self->shape);
  Py_TYPE(self)->tp_free(self);
}

static PyMethodDef handle_methods[] = {
    {"_exchange", (PyCFunction)(void (*)(void))handle_exchange, METH_FASTCALL, NULL},
    {"_lock", (PyCFunction)lock, METH_NOARGS, NULL},
    {"_unlock", (PyCFunction)unlock, METH_NOARGS, NULL},
    {"_forget", (PyCFunction)forget, METH_NOARGS, NULL},
    {0}};

_Static_assert(sizeof(void *) == sizeof(unsigned long), "_pointer is read as an unsigned long");

static PyMemberDef handle_members[] = {
    {"_pointer", T_ULONG, offsetof(handle, pointer), 0, NULL},
    {"_entries", T_LONGLONG, offsetof(handle, entries), 0, NULL},
    {"_roots", T_LONGLONG, offsetof(handle, roots), 0, NULL},
    {"_gathered", T_LONGLONG, offsetof(handle, gathered), 0, NULL},
    {"_shape", T_OBJECT_EX, offsetof(handle, shape), 0, NULL},
    {0}};

static PyTypeObject handle_type = {.ob_base = {PyObject_HEAD_INIT(NULL) 0},
                                   .tp_name = "seam._core.Handle",
                                   .tp_basicsize = sizeof(handle),
                                   .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                   .tp_new = PyType_GenericNew,
                                   .tp_dealloc = (destructor)handle_free,
                                   .tp_methods = handle_methods,
                                   .tp_members = handle_members};

static PyObject *connect_package(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *field, *failure, *op;
  if (!PyArg_ParseTuple(args, "O!OO", &PyType_Type, &field, &failure, &op)) return NULL;
  Py_XSETREF(field_class, Py_NewRef(field));
  Py_XSETREF(make_failure, Py_NewRef(failure));
  Py_XSETREF(read_op, Py_NewRef(op));
  Py_RETURN_NONE;
}

/* For ctypes, which cannot know what an MPI_Comm is. */
SEAM_API seam_status seam_python_ctx_create(const MPI_Comm *comm, const char *options,
                                            seam_ctx **ctx) {
  return seam_ctx_create(*comm, options, ctx);
}

static PyMethodDef functions[] = {{"connect", connect_package, METH_VARARGS, NULL}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "seam._core", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void) {
  PyObject *module = PyModule_Create(&definition);
  if (module &&
      (PyModule_AddType(module, &handle_type) < 0 || PyModule_AddType(module, &request_type) < 0 ||
       PyModule_AddIntConstant(module, "COMM_WORLD", (long)(uintptr_t)MPI_COMM_WORLD) < 0))
    Py_CLEAR(module);
  return module;
}
