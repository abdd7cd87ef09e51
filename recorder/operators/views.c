#include "views.h"

int PyType_IsSubtype(const void *, const void *);

static uint64_t word_at(const void *object, uint64_t offset) { return *(const uint64_t *)((const char *)object + offset); }

static uint64_t keys_of(tensor handle) { return word_at(*handle, imports.keys_offset); }

bool is_wrapper(tensor handle) { return keys_of(handle) & imports.wrapper_keys; }
bool is_plain(tensor handle) { return keys_of(handle) & imports.dense_key && !(keys_of(handle) & ~imports.plain_keys); }
bool is_on_gpu(tensor handle) { return keys_of(handle) & imports.cuda_key; }

/* The lowest bit says which of the two owns the other. */
static bool is_parameter(tensor handle) {
  const void *object = (const void *)(word_at(*handle, imports.object_offset) & ~1ull);
  return object && PyType_IsSubtype((const void *)word_at(object, imports.type_offset), imports.parameter_type);
}

void view_look(struct view *view, tensor handle) {
  *view = (struct view){.roles = view->roles, .held = view->held, .device = ON_CPU};
  int64_t offset, storage, reach = 1, elements = 1;
  if (!is_plain(handle) || imports.dimensions(handle, &view->dimensions) || imports.sizes(handle, &view->sizes) ||
      imports.strides(handle, &view->strides))
    return;
  for (int64_t i = 0; i < view->dimensions; i++) {
    if (!view->sizes[i]) return;
    reach += (view->sizes[i] - 1) * view->strides[i];
    elements *= view->strides[i] ? view->sizes[i] : 1;
  }
  if (imports.type(handle, &view->type) || imports.storage_offset(handle, &offset) || imports.storage_size(handle, &storage) ||
      (is_on_gpu(handle) && imports.device(handle, &view->device)))
    return;
  view->width = (uint8_t)imports.width(view->type);
  /* FSDP frees a storage under its views. */
  if ((offset + reach) * view->width > storage || imports.data(handle, &view->start) || !view->start) return;
  view->base = view->start - (uint64_t)offset * view->width;
  view->end = view->start + (uint64_t)reach * view->width;
  view->is_dense = reach <= elements;
  view->is_whole = reach * view->width >= storage;
  view->is_parameter = view->roles & WRITTEN && is_parameter(handle);
}

unsigned float_bits(const struct view *view) {
  static const uint8_t bits[] = {[HALF] = 16, [BFLOAT] = 16, [FLOAT] = 32, [COMPLEX_FLOAT] = 32, [DOUBLE] = 64, [COMPLEX_DOUBLE] = 64};
  return view->base && (size_t)view->type < sizeof bits ? bits[view->type] : 0;
}

void *stream_of(int device) {
  void *stream = NULL;
  if (imports.current_stream) imports.current_stream(device, &stream);
  return stream;
}
