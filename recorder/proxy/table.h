/* A hash table from non-zero 64-bit keys to non-zero values. A zeroed struct is an empty table. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hot.h"

struct table {
  struct table_cell {
    uint64_t key, value;
  } *cells;
  size_t capacity, count;
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t value) {
  __uint128_t product = (__uint128_t)(hash ^ value ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;
  return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

uint64_t table_get(const struct table *table, uint64_t key);     /* 0 when absent */
bool table_put(struct table *table, uint64_t key, uint64_t value); /* false when out of memory */
uint64_t table_take(struct table *table, uint64_t key);
void table_clear(struct table *table, void (*release)(void *value));

#define TABLE_POINTER(table, key) ((void *)(uintptr_t)table_get(table, (uintptr_t)(key)))
