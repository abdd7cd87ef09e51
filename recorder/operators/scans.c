#include "scans.h"

#include <string.h>

static uint64_t infinity_of(const struct view *view) {
  unsigned bits = float_bits(view);
  return view->type == HALF ? 0x7c00 : bits == 16 ? 0x7f80 : bits == 32 ? 0x7f800000 : 0x7ffull << 52;
}

/* Its real numbers, with the nearest together first. False if they take too many dimensions. */
static bool find_extents(const struct view *view, struct scans *scans) {
  uint64_t bytes = float_bits(view) / 8;
  struct extent *extents = scans->extents;
  scans->dimensions = 1;
  extents[0] = (struct extent){(view->is_dense ? view->end - view->start : view->width) / bytes, bytes};
  for (int64_t i = view->is_dense ? 0 : view->dimensions; i--;) {
    struct extent next = {(uint64_t)view->sizes[i], (uint64_t)view->strides[i] * view->width}, *last = &extents[scans->dimensions - 1];
    if (next.length == 1 || !next.stride) continue;
    if (next.stride == last->length * last->stride) last->length *= next.length;
    else if (last->length == 1) *last = next;
    else if (scans->dimensions < SCAN_DIMENSIONS) extents[scans->dimensions++] = next;
    else return false;
  }
  return true;
}

/* The first loop, which the compiler vectorises, is nearly always the only one. */
#define KINDS_IN_ROW(type)                                                                           \
  static uint32_t kinds_in_##type(const char *row, struct extent extent, type infinity) {           \
    const type sign = (type)1 << (8 * sizeof(type) - 1);                                             \
    type number, is_suspect = extent.stride != sizeof number;                                        \
    for (uint64_t i = 0, dense = is_suspect ? 0 : extent.length; i < dense; i++)                     \
      memcpy(&number, row + i * sizeof number, sizeof number), is_suspect |= (number & infinity) == infinity; \
    uint32_t kinds = 0;                                                                              \
    for (uint64_t i = 0; is_suspect && i < extent.length; i++) {                                     \
      memcpy(&number, row + i * extent.stride, sizeof number);                                       \
      if ((number & infinity) == infinity)                                                           \
        kinds |= (type)(number & ~sign) != infinity ? HAS_NAN : number & sign ? HAS_MINUS_INFINITY : HAS_PLUS_INFINITY; \
    }                                                                                                \
    return kinds;                                                                                    \
  }
KINDS_IN_ROW(uint16_t)
KINDS_IN_ROW(uint32_t)
KINDS_IN_ROW(uint64_t)

static uint32_t kinds_in(const char *start, const struct extent *extents, uint32_t dimensions, unsigned bits, uint64_t infinity) {
  if (dimensions == 1)
    return bits == 16   ? kinds_in_uint16_t(start, *extents, (uint16_t)infinity)
           : bits == 32 ? kinds_in_uint32_t(start, *extents, (uint32_t)infinity)
                        : kinds_in_uint64_t(start, *extents, infinity);
  uint32_t kinds = 0;
  for (uint64_t i = 0; i < extents[dimensions - 1].length; i++)
    kinds |= kinds_in(start + i * extents[dimensions - 1].stride, extents, dimensions - 1, bits, infinity);
  return kinds;
}

/* As kernels.ptx does it. */
static void report(const struct scan *scan, uint32_t kinds) {
  uint32_t *slot = (uint32_t *)((char *)imports.page + scan->slot);
  for (unsigned kind = 0; kind < 3; kind++)
    if (kinds >> kind & 1) slot[kind] = scan->serial;
  if (kinds & scan->alarming) slot[3] = scan->serial, __atomic_store_n(&imports.page->nan_alarm, scan->serial, __ATOMIC_RELEASE);
}

void scans_launch(struct batch *batch) {
  if (batch->scans.count && imports.scan) imports.scan(batch->device, stream_of(batch->device), &batch->scans);
  else if (batch->scans.count) check_lost();
  batch->scans.count = 0;
}

void scans_add(struct batch *batch, const struct view *view, uint32_t slot, uint32_t serial, uint32_t alarming) {
  struct scan scan = {view->start, view->end - view->start, 0, slot, float_bits(view), serial, alarming};
  for (unsigned at = 0; at < 64; at += scan.bits) scan.exponents |= infinity_of(view) << at;
  if (view->device != ON_CPU && view->is_dense) {
    if (batch->scans.count == SCANS || batch->device != view->device) scans_launch(batch);
    batch->device = view->device, batch->scans.dimensions = 0, batch->scans.each[batch->scans.count++] = scan;
    return;
  }
  struct batch alone;
  if (!find_extents(view, &alone.scans)) return check_lost();
  if (view->device == ON_CPU)
    return report(&scan, kinds_in((const char *)view->start, alone.scans.extents, alone.scans.dimensions, scan.bits, infinity_of(view)));
  scan.size = 1;
  for (uint32_t i = 0; i < alone.scans.dimensions; i++) scan.size *= alone.scans.extents[i].length;
  alone.device = view->device, alone.scans.count = 1, alone.scans.each[0] = scan;
  scans_launch(batch);
  scans_launch(&alone);
}
