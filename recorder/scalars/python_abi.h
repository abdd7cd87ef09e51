/* What this library needs of Python's stable ABI. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "export.h"

typedef struct object object;
extern object PyFloat_Type;
double PyFloat_AsDouble(object *);
object *PyObject_CallFunctionObjArgs(object *, ...);
void Py_DecRef(object *);

/* A descriptor's class, name and qualified name come first. */
static inline void *definition_of(object *descriptor, size_t header) { return ((void **)((char *)descriptor + header))[3]; }

/* Returns `value`. The listener lets only the job's own exceptions through, as from Ctrl-C. */
static inline object *tell(object *listener, object *tensor, object *value) {
  object *result = PyObject_CallFunctionObjArgs(listener, tensor, value, NULL);
  Py_DecRef(result ? result : value);
  return result ? value : NULL;
}
