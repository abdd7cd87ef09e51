#include "flow.h"

#include <stdlib.h>
#include <string.h>

#include "agent.h"
#include "table.h"

#define IN_GRAPH (1u << 31)
#define WAITS (1ull << 32) /* beside a work's serial number: what it wrote has not been scanned yet */
enum { VALUES = 1 << 17, WORKS = 1 << 17, READS = 1 << 19 }; /* in each of the two rings */
enum { SHAPE = 8, STORAGES = 1 << 18, LAUNCH_READS = 32, SLOTS_AT = 1 << 16, SLOT_WORDS = 4 };

struct read {
  uint32_t serial, value;
  uint64_t start, end;
};

struct value {
  uint32_t serial, work;
  uint32_t rest; /* the value that has the storage's other bytes */
  uint32_t link; /* for an input of a graph, what was there before its last replay */
  uint8_t type, dimensions, end;
  bool is_dense, is_scanned;
  uint64_t base, start, stop;
  int64_t shape[SHAPE];
};

EXPORT struct value firstfault_values[2 * VALUES];
EXPORT struct work firstfault_works[2 * WORKS];
EXPORT struct read firstfault_reads[2 * READS];
EXPORT struct serials {
  uint32_t values[2], works[2], reads[2]; /* the last in each ring */
} firstfault_serials;

#define INDEX(serial, size) ((serial) % (size) + ((serial) & IN_GRAPH ? (size) : 0))
#define VALUE(serial) (&firstfault_values[INDEX(serial, VALUES)])
#define WORK(serial) (&firstfault_works[INDEX(serial, WORKS)])
#define READ_AT(serial) (&firstfault_reads[INDEX(serial, READS)])

/* By a storage's address, its newest value or the work that waits there. A graph under capture has its own. */
static struct graph {
  struct table newest, inputs; /* the latter: a value's serial number -> the same */
} eager, *current = &eager;

static uint32_t next(uint32_t *last, bool is_captured) {
  last[is_captured] = last[is_captured] % (IN_GRAPH - 1) + 1;
  return last[is_captured] | (is_captured ? IN_GRAPH : 0);
}

/* Each gives NULL for what is of the other sort, or too old. */
static struct value *value_of(uint64_t known) { return known && VALUE((uint32_t)known)->serial == known ? VALUE((uint32_t)known) : NULL; }
static struct work *work_of(uint64_t known) { return (WORK((uint32_t)known)->serial | WAITS) == known ? WORK((uint32_t)known) : NULL; }

static uint32_t slot_of(uint32_t serial) { return SLOTS_AT + INDEX(serial, VALUES) * SLOT_WORDS * (uint32_t)sizeof serial; }

void flow_open(struct writer *writer, const struct call *call) {
  writer->batch.device = writer->batch.scans.count = 0, writer->is_captured = false;
  for (size_t i = 0; current != &eager && imports.is_capturing && i < call->count && !writer->is_captured; i++)
    writer->is_captured = call->views[i].device != ON_CPU && imports.is_capturing(stream_of(call->views[i].device));
}

void flow_close(struct writer *writer) { scans_launch(&writer->batch); }

static struct work *add_work(const struct work *given, bool is_captured) {
  uint32_t serial = next(firstfault_serials.works, is_captured);
  struct work *work = WORK(serial);
  *work = *given, work->serial = serial, work->read_count = 0;
  return work;
}

static void add_read(struct work *work, struct read read) {
  read.serial = next(firstfault_serials.reads, work->serial & IN_GRAPH);
  *READ_AT(read.serial) = read;
  if (!work->read_count++) work->first_read = read.serial;
}

uint32_t flow_work(struct writer *writer, const struct work *given, const struct view *views, size_t count) {
  lock();
  struct work *work = add_work(given, writer->is_captured);
  for (const struct view *view = views; view < views + count; view++)
    if (view->value) add_read(work, (struct read){0, view->value, view->start, view->end});
  uint32_t serial = work->serial;
  unlock();
  return serial;
}

static uint32_t add_value(const struct writer *writer, const struct view *view, uint32_t work, enum effect effect, bool scans, enum end end) {
  const struct value *old = effect == UPDATES ? value_of(table_get(&current->newest, view->base)) : NULL;
  uint32_t rest = !old ? 0 : view->is_dense && view->start <= old->start && view->end >= old->stop ? old->rest : old->serial;
  uint32_t serial = next(firstfault_serials.values, writer->is_captured);
  uint8_t dimensions = view->dimensions < SHAPE ? (uint8_t)view->dimensions : SHAPE;
  *VALUE(serial) = (struct value){serial, work, rest, 0, (uint8_t)view->type, dimensions, end, view->is_dense, scans, view->base, view->start, view->end, {0}};
  for (uint8_t i = 0; i < dimensions; i++) VALUE(serial)->shape[i] = view->sizes[i];
  if (!(serial % VALUES) && current->newest.count > STORAGES) table_clear(&current->newest, NULL);
  if (effect != LEAVES) table_put(&current->newest, view->base, serial);
  return serial;
}

/* Every replay of a graph has the same serial numbers, so a later one must not add to what an earlier one found. */
static void scan(struct writer *writer, const struct view *view, uint32_t serial, uint32_t alarming) {
  scans_add(&writer->batch, view, slot_of(serial), serial, alarming | (writer->is_captured ? STOPS_AT_ALARM : 0));
}

void flow_add(struct writer *writer, const struct view *view, uint32_t work, enum effect effect, bool scans, enum end end, uint32_t alarming) {
  lock();
  uint32_t serial = add_value(writer, view, work, effect, scans, end);
  unlock();
  if (scans) scan(writer, view, serial, alarming);
}

void flow_read(struct writer *writer, struct view *view, const struct work *here) {
  lock();
  uint64_t known = table_get(&current->newest, view->base);
  bool is_new = !value_of(known);
  view->value = (uint32_t)known;
  if (is_new) {
    struct work *work = work_of(known);
    if (!work) work = add_work(&(struct work){.kind = FOUND_WORK, .node = here->node, .step = here->step, .place = here->place, .forward = here->forward}, writer->is_captured);
    view->value = add_value(writer, view, work->serial, REPLACES, true, NO_END);
    if (current != &eager && !known) table_put(&current->inputs, view->value, view->value);
    if (!view->is_whole) table_put(&current->newest, view->base, work->serial | WAITS); /* for its other parts */
  }
  unlock();
  if (is_new) scan(writer, view, view->value, 0);
}

void flow_leave_to(uint64_t base, uint32_t work) {
  lock();
  table_put(&current->newest, base, work | WAITS);
  unlock();
}

void flow_forget(const struct call *call) {
  lock();
  EACH_VIEW(view, call, MADE) table_take(&current->newest, view->base);
  unlock();
}

bool flow_has_value(uint64_t base) {
  lock();
  bool has_value = value_of(table_get(&current->newest, base));
  unlock();
  return has_value;
}

static bool was_found_finite(const struct value *value) {
  const uint32_t *slot = (const uint32_t *)((const char *)imports.page + slot_of(value->serial));
  return value->is_scanned && slot[0] != value->serial && slot[1] != value->serial && slot[2] != value->serial;
}

bool flow_explains(const struct view *view) {
  lock();
  uint64_t known = table_get(&current->newest, view->base);
  const struct value *value = value_of(known);
  bool explains = value ? value->type == view->type && !was_found_finite(value) : work_of(known) && work_of(known)->kind == COLLECTIVE_WORK;
  unlock();
  return explains;
}

bool flow_is_unwritten(uint64_t base) {
  lock();
  const struct work *work = work_of(table_get(&current->newest, base));
  bool is_unwritten = work && work->kind == UNWRITTEN_WORK;
  unlock();
  return is_unwritten;
}

static void add_read_once(struct work *work, struct read read) {
  for (uint32_t i = 0; i < work->read_count; i++)
    if (READ_AT(work->first_read + i)->value == read.value) return;
  if (work->read_count < LAUNCH_READS) add_read(work, read);
}

/* It may have written any tensor that it was given, from any of the others. */
static void add_launch(const struct foreign_launch *launch) {
  struct work *work = add_work(&(struct work){.kind = LAUNCH_WORK, .step = -1, .site = launch->site}, current != &eager);
  for (const uint64_t *pointer = launch->pointers; pointer < launch->pointers + POINTERS && *pointer; pointer++) {
    uint64_t known = table_get(&current->newest, *pointer);
    const struct value *value = value_of(known);
    const struct work *earlier = work_of(known);
    if (value) add_read_once(work, (struct read){0, value->serial, value->start, value->stop});
    for (uint32_t i = 0; earlier && earlier != work && i < earlier->read_count; i++) add_read_once(work, *READ_AT(earlier->first_read + i));
    if (known) table_put(&current->newest, *pointer, work->serial | WAITS);
  }
}

void flow_catch_up(bool skips) {
  static uint32_t seen;
  uint32_t count = __atomic_load_n(&imports.page->foreign_count, __ATOMIC_ACQUIRE);
  if (count == seen) return;
  lock();
  if (skips) seen = count;
  if ((int32_t)(count - seen) > FOREIGN_LAUNCHES) seen = count - FOREIGN_LAUNCHES;
  for (; (int32_t)(count - seen) > 0; seen++) add_launch(&imports.page->foreign[seen % FOREIGN_LAUNCHES]);
  unlock();
}

/* A graph scans its inputs itself, as each replay finds them. NULL ends the capture. */
EXPORT void firstfault_flow_captures(struct graph *graph) {
  flow_catch_up(false);
  lock();
  current = graph ? graph : &eager;
  unlock();
}

EXPORT struct graph *firstfault_flow_new_graph(void) { return calloc(1, sizeof(struct graph)); }

#define EACH_CELL(cell, table) \
  for (const struct table_cell *cell = (table).cells; cell < (table).cells + (table).capacity; cell++) \
    if (cell->key)

EXPORT void firstfault_flow_replays(const struct graph *graph) {
  flow_catch_up(false);
  lock();
  EACH_CELL(cell, graph->inputs) {
    struct value *input = value_of(cell->key);
    const struct value *before = input ? value_of(table_get(&current->newest, input->base)) : NULL;
    if (before && before != input) input->link = before->serial;
  }
  EACH_CELL(cell, graph->newest) table_put(&current->newest, cell->key, cell->value);
  unlock();
}

EXPORT void firstfault_flow_drop_graph(struct graph *graph) {
  if (graph == current) firstfault_flow_captures(NULL);
  if (!graph) return;
  table_clear(&graph->newest, NULL), table_clear(&graph->inputs, NULL);
  free(graph);
}
