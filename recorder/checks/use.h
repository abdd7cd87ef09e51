/* One use of GPU memory, as recorder/operators tells the proxy of it. */
#pragma once

#include <stdint.h>

enum access_flag {
  WRITES = 1,
  PARTLY = 2,       /* Only some of the range is touched. */
  POINTER_ONLY = 4, /* a hand-written kernel's, which is all that is known */
  AWAITS_WRITE = 8, /* not an access: it is empty, or the kernel that comes next is known to store to it */
  UNSEEN = 16,      /* not an access: something may write it, on a stream of its own */
};

struct use {
  uint64_t start, size, flags;
};
