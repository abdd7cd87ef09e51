/* What one launch of firstfault_scan looks at, laid out as kernels.ptx reads it. */
#pragma once

#include <stdint.h>

#define SCANS 16
#define SCAN_DIMENSIONS 8

enum { HAS_NAN = 1, HAS_PLUS_INFINITY = 2, HAS_MINUS_INFINITY = 4, STOPS_AT_ALARM = 8 };

struct scans {
  uint32_t count;
  uint32_t dimensions; /* 0 for dense ranges. Otherwise there is one scan, whose size counts real numbers. */
  struct extent {
    uint64_t length, stride; /* in bytes */
  } extents[SCAN_DIMENSIONS];
  struct scan {
    uint64_t start, size;
    uint64_t exponents; /* the bits of those of all the floats in 8 bytes */
    /* An offset in the page. Each of four words there gets `serial`: for NaN, +inf, -inf, and one that is `alarming`,
     * which also sets the alarm. With STOPS_AT_ALARM, nothing is written once another has. */
    uint32_t slot, bits, serial, alarming;
  } each[SCANS];
};

_Static_assert(sizeof(struct scan) == 40 && sizeof(struct scans) == 776, "kernels.ptx counts on these");
