#include "table.h"

#include <stdlib.h>
#include <string.h>

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
  const char *at = bytes;
  uint64_t chunk;
  for (; size >= sizeof chunk; size -= sizeof chunk, at += sizeof chunk) {
    memcpy(&chunk, at, sizeof chunk);
    hash = hash_mix(hash, chunk);
  }
  for (chunk = size; size; size--) chunk = chunk << 8 | (uint8_t)*at++;
  return hash_mix(hash, chunk);
}

static size_t home(const struct table *table, uint64_t key) { return hash_mix(0, key) & (table->capacity - 1); }

/* The key's cell, or the empty one where it belongs. */
static struct table_cell *locate(const struct table *table, uint64_t key) {
  size_t at = home(table, key);
  while (RARELY(table->cells[at].key != key) && table->cells[at].key) at = (at + 1) & (table->capacity - 1);
  return &table->cells[at];
}

static COLD bool grow(struct table *table) {
  struct table larger = {.capacity = table->capacity ? table->capacity * 2 : 64, .count = table->count};
  if (!(larger.cells = calloc(larger.capacity, sizeof *larger.cells))) return false;
  for (size_t i = 0; i < table->capacity; i++)
    if (table->cells[i].key) *locate(&larger, table->cells[i].key) = table->cells[i];
  free(table->cells);
  *table = larger;
  return true;
}

uint64_t table_get(const struct table *table, uint64_t key) { return USUALLY(table->count) ? locate(table, key)->value : 0; }

bool table_put(struct table *table, uint64_t key, uint64_t value) {
  if (!key || (table->count * 2 >= table->capacity && !grow(table))) return false;
  struct table_cell *cell = locate(table, key);
  table->count += !cell->key;
  *cell = (struct table_cell){key, value};
  return true;
}

uint64_t table_take(struct table *table, uint64_t key) {
  if (!table->count) return 0;
  struct table_cell *cell = locate(table, key);
  if (!cell->key) return 0;
  uint64_t value = cell->value;
  size_t mask = table->capacity - 1, hole = (size_t)(cell - table->cells);
  for (size_t at = (hole + 1) & mask; table->cells[at].key; at = (at + 1) & mask) {
    if (((at - home(table, table->cells[at].key)) & mask) < ((at - hole) & mask)) continue;
    table->cells[hole] = table->cells[at];
    hole = at;
  }
  table->cells[hole] = (struct table_cell){0, 0};
  table->count--;
  return value;
}

void table_clear(struct table *table, void (*release)(void *value)) {
  for (size_t i = 0; release && i < table->capacity; i++)
    if (table->cells[i].key) release((void *)(uintptr_t)table->cells[i].value);
  free(table->cells);
  *table = (struct table){0};
}
