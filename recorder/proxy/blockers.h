/* Blockers: queued work that may be waiting for something that the host has yet to do.
 *
 * Where the launch queue is short, a mark behind a blocker keeps one of the job's places for as long as that waits, and
 * the job may need the place to get to what would release it. So no mark is placed until all blockers are known to have
 * finished. That holds for all streams, since they share the driver's queues. Marks ahead of a blocker run, and leave.
 *
 * Arguments can't clear a kernel: it may wait for a copy, a later kernel or another rank as well as for host memory.
 * So all work is a blocker, but for transfers and the kernels that kernel_may_wait knows.
 *
 * All but the first need the lock. */
#pragma once

#include "streams.h"

bool blockers_matter(void);
bool blockers_pending(void);

/* The stream's work up to `sequence` may wait. */
void blocker_queued(struct stream *stream, uint64_t sequence);
/* By its newest record, `waiter` waits for `awaited` to get to `sequence`. */
void blockers_note_wait(struct stream *waiter, struct stream *awaited, uint64_t sequence);
