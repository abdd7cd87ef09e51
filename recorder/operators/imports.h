/* What this library calls in PyTorch and in the proxy. agent/checks/library.py fills it in, in this order. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "export.h"
#include "page.h"
#include "scan.h"
#include "use.h"

typedef const void *const *tensor; /* an at::Tensor, which points to its TensorImpl */
struct range;                      /* an at::RecordFunction */

struct callback { /* at::RecordFunctionCallback */
  void *start;
  void (*end)(const struct range *, void *context);
  double probability;
  bool scopes[10], needs_inputs, needs_outputs, needs_ids;
};

extern struct imports {
  uint64_t (*add_callback)(struct callback);
  void (*remove_callback)(uint64_t handle);
  const char *(*name)(const struct range *), *(*overload)(const struct range *);
  uint64_t (*next_node)(void);
  bool (*autocasts)(int8_t device_type);
  /* PyTorch's stable C interface. Each returns 0 for success. */
  int32_t (*data)(tensor, uint64_t *), (*type)(tensor, int32_t *), (*dimensions)(tensor, int64_t *);
  int32_t (*sizes)(tensor, const int64_t **), (*strides)(tensor, const int64_t **);
  int32_t (*storage_offset)(tensor, int64_t *), (*storage_size)(tensor, int64_t *), (*device)(tensor, int32_t *);
  int32_t (*hold)(tensor, tensor *), (*release)(tensor);
  size_t (*width)(int32_t type);
  int32_t (*current_stream)(int32_t device, void **); /* NULL without CUDA, as the proxy's are without a driver */

  uint64_t (*stack_identity)(void), (*innermost_frame)(void), (*running_module)(void);
  bool (*is_capturing)(void *stream);
  void (*scan)(int device, void *stream, const struct scans *);
  void (*used)(const char *name, int device, void *stream, uint64_t time, const struct use *, size_t count);

  /* In a TensorImpl, and of the dispatch keys that it has there. */
  uint64_t keys_offset, object_offset;
  uint64_t dense_key, cuda_key, plain_keys, wrapper_keys;
  uint64_t type_offset; /* in a Python object */
  void *parameter_type, *agent;
  const int64_t *step;
  struct check_page *page;
  uint64_t checks_memory, checks_nan;
} imports;

static inline void check_lost(void) { __atomic_or_fetch(&imports.page->lapses, OWN_FAILURE, __ATOMIC_RELAXED); }
