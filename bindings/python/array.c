/* Reads an array argument. Buffers of plain numbers are read here, and all else by seam.Field. */
#include "core.h"

static seam_type type_of(const Py_buffer *view) {
  const char *code = view->format;
  const Py_ssize_t size = view->itemsize;
  if (strcmp(code, "Zd") == 0) return SEAM_COMPLEX_F64;
  if (strcmp(code, "Zf") == 0) return SEAM_COMPLEX_F32;
  switch (code[0] && code[1] ? 0 : code[0]) {
  case 'd': return SEAM_F64;
  case 'f': return SEAM_F32;
  case 'e': return SEAM_F16;
  case 'b': return SEAM_I8;
  case 'B':
  case '?': return SEAM_U8;
  case 'i':
  case 'l':
  case 'q': return size == 8 ? SEAM_I64 : SEAM_I32;
  case 'I':
  case 'L':
  case 'Q': return size == 8 ? SEAM_U64 : SEAM_U32;
  default: return 0;
  }
}

static bool read_buffer(PyObject *object, Py_buffer *view, array *a) {
  if (!PyObject_CheckBuffer(object)) return false;
  if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO) < 0) {
    PyErr_Clear(); /* as for bfloat16, which has no format code */
    view->obj = NULL;
    return false;
  }
  const seam_type type = view->format && (view->strides || !view->ndim) ? type_of(view) : 0;
  if (!type) {
    PyBuffer_Release(view);
    return false;
  }
  a->field = (seam_field){.data = view->buf, .type = type, .size = (int32_t)view->itemsize};
  a->read_only = view->readonly;
  a->truth = view->format[0] == '?';
  a->stream = NULL;
  a->ndim = view->ndim;
  a->shape = view->shape;
  a->strides = view->strides;
  return true;
}

/* Field._layout: these 64-bit words, then the shape, then the strides. */
enum { DATA, TYPE, SIZE, SPACE, READ_ONLY, TRUTH, STREAM, OFFSET, NDIM, AXES };

static bool read_field(PyObject *field, array *a) {
  static PyObject *name;
  if (!name) name = PyUnicode_InternFromString("_layout");
  PyObject *layout = name ? PyObject_GetAttr(field, name) : NULL;
  const int64_t *words = layout ? (const int64_t *)PyBytes_AsString(layout) : NULL;
  if (words) {
    a->field = (seam_field){.data = (void *)(intptr_t)words[DATA],
                            .type = (seam_type)words[TYPE],
                            .size = (int32_t)words[SIZE],
                            .space = (seam_space)words[SPACE],
                            .offset = words[OFFSET]};
    a->read_only = words[READ_ONLY];
    a->truth = words[TRUTH];
    a->stream = (void *)(intptr_t)words[STREAM];
    a->ndim = (int)words[NDIM];
    for (int d = 0; d < a->ndim; d++) {
      a->storage[0][d] = words[AXES + d];
      a->storage[1][d] = words[AXES + a->ndim + d];
    }
    a->shape = a->storage[0];
    a->strides = a->storage[1];
  }
  Py_XDECREF(layout);
  return words;
}

bool array_read(PyObject *object, PyObject *stream, hold *h, array *a) {
  h->view.obj = h->field = NULL;
  if (read_buffer(object, &h->view, a)) return true;
  h->field = PyObject_TypeCheck(object, (PyTypeObject *)field_class)
                 ? Py_NewRef(object)
                 : PyObject_CallFunctionObjArgs(field_class, object, Py_None, stream, NULL);
  return h->field && read_field(h->field, a);
}

void holds_release(hold *holds, Py_ssize_t count) {
  for (Py_ssize_t i = 0; i < count; i++) {
    PyBuffer_Release(&holds[i].view);
    Py_CLEAR(holds[i].field);
  }
}
