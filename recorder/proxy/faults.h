/* Errors that the driver returns to the job. Call these without the lock. */
#pragma once

#include "../ledger/ledger.h"
#include "driver.h"

/* After a sticky error the context is dead, and every call returns it. */
bool fault_is_sticky(CUresult result);

ASIDE CUresult fault_note(const struct hook *hook, CUresult result);

/* Every wrapper returns through this. */
static inline CUresult checked(const struct hook *hook, CUresult result) {
  return USUALLY(result == CU_OK) || result == CU_NOT_READY ? result : fault_note(hook, result);
}

/* Waits while the watcher reads the dead context's memory. Comes before anything that would free it. */
void fault_wait(void);
