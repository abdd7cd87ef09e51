/* Room for marks in the driver's launch queues.
 *
 * A queue holds 1,020 launches, and a call waits when it is full. A mark takes a place too, so a job that queues work
 * behind something that waits for the host could wait for ever where it would not have without us. There is at most
 * one mark for each launch, so queues of twice the size hold as many of the job's launches as ever. Where they can't be
 * had, blockers.h applies. */
#pragma once

#include <stdbool.h>

#include "cuda_api.h"

/* Calls the driver's cuInit, which is when it reads the size. The job's environment is then as it was. */
CUresult launch_queue_init(CUresult (*init)(unsigned), unsigned flags);

bool launch_queue_is_doubled(void);
