/* Overhears `Tensor.data`, for src/firstfault/agent/state/aliases.py. As in scalars.c, the attribute stays the object
 * that PyTorch knows. */
#include <string.h>

#include "python_abi.h"

typedef object *getter(object *self, void *closure);
struct attribute_definition {
  const char *name;
  getter *get;
};

static object *listener;
static getter *original;

static object *get_data(object *tensor, void *closure) {
  object *alias = original(tensor, closure);
  return alias ? tell(listener, tensor, alias) : NULL;
}

/* `descriptor` is a getset_descriptor. The rest is as for firstfault_overhear. */
EXPORT bool firstfault_overhear_data(object *descriptor, size_t header, object *hear) {
  struct attribute_definition *definition = definition_of(descriptor, header);
  if (original || strcmp(definition->name, "data")) return false;
  listener = hear;
  original = definition->get;
  definition->get = get_data;
  return true;
}
