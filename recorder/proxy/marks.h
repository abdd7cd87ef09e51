/* Progress marks: the GPU writes a record's sequence to the stream's slot when all before it is done.
 *
 * The hazards, and what the recorder does about each:
 * - A mark between programmatic dependent launches ends their overlap. In a graph it runs beside them; elsewhere none
 *   is placed there, but in `all`.
 * - Loading a kernel waits for those that run. Ours is loaded at the first graph that finds all work finished, and
 *   earlier graphs are left unmarked.
 * - Another thread's global capture forbids many calls. The capture mode is relaxed around ours, which never
 *   synchronise or query.
 * - A context's reset leaves a stale mark address. Slots are registered for each context, and forgotten at its end.
 * - A fork shares the ring. The child detaches.
 * - Two threads share a stream. The overlap is flagged, which widens the candidates.
 * - Stream handles are reused, and 32-bit marks wrap. Streams get our own numbers, and marks compare modulo 2^32.
 * - A mark takes a place in the launch queue. See launch_queue.h and blockers.h.
 * - The driver refuses marks. The recorder goes on without them, and says so.
 *
 * All need the lock, and those that place a mark drop it meanwhile. */
#pragma once

#include "kernels.h"
#include "streams.h"

#define MARKS_MAX_RESETS 16

/* Around a launch. `dependent` is for a programmatic dependent launch, whose overlap a mark would end. */
void mark_before(struct stream *stream, CUstream handle, enum ff_risk risk, bool dependent);
bool mark_may_follow(const struct stream *stream, enum ff_risk risk); /* If not, mark_after need not be called. */
void mark_after(struct stream *stream, CUstream handle, enum ff_risk risk, bool precedes_dependent);

/* Where other streams or the host may come to depend on this one, or where it ends. */
void mark_boundary(struct stream *stream, CUstream handle);

/* Where an optimizer's step begins or ends. One that is not `needed` is rare while the host sets the job's pace. */
void mark_step(struct stream *stream, CUstream handle, bool needed);

/* After a replay: zeroes the graph's slots for the next, then marks the stream. False if that could not be queued. */
bool mark_replay(struct stream *stream, CUstream handle, const uint32_t *slots, size_t count);
