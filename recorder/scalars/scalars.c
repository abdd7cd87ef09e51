/* Overhears the floats that a job reads from its tensors, for src/firstfault/agent/scalars.py.
 *
 * It replaces the C function behind a method, not the method. So `Tensor.item` stays the object that PyTorch's compiler
 * and tensor subclasses know, and no Python runs for a finite value. It needs no GPU, and is no part of the proxy. */
#include <math.h>
#include <string.h>

#include "python_abi.h"

typedef object *method(object *self, object *unused);
struct method_definition {
  const char *name;
  method *function;
  int flags;
};
enum { METH_NOARGS = 4 };

/* Set while a value is in doubt, so that a finite one can clear it. */
EXPORT bool firstfault_hear_finite;

static object *listener;
static size_t type_offset;
static method *originals[3];

static object *overhear(object *tensor, object *value) {
  if (!value || *(object **)((char *)value + type_offset) != &PyFloat_Type) return value;
  if (!firstfault_hear_finite && isfinite(PyFloat_AsDouble(value))) return value;
  return tell(listener, tensor, value);
}

static object *first(object *tensor, object *unused) { return overhear(tensor, originals[0](tensor, unused)); }
static object *second(object *tensor, object *unused) { return overhear(tensor, originals[1](tensor, unused)); }
static object *third(object *tensor, object *unused) { return overhear(tensor, originals[2](tensor, unused)); }

/* `descriptor` is a method_descriptor, `header` the size of any object's header, and `hear` is kept for good. */
EXPORT bool firstfault_overhear(object *descriptor, const char *name, size_t header, object *hear) {
  static method *const replacements[] = {first, second, third};
  static size_t used;
  struct method_definition *definition = definition_of(descriptor, header);
  if (used == 3 || strcmp(definition->name, name) || definition->flags != METH_NOARGS) return false;
  listener = hear;
  type_offset = header - sizeof(object *);
  originals[used] = definition->function;
  definition->function = replacements[used++];
  return true;
}
