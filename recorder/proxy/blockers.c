#include "blockers.h"

#include "launch_queue.h"
#include "session.h"

#define LONGEST_CHAIN 8 /* Streams wait for each other in circles. */

static struct stream *blocked; /* a list, through next_blocked */

bool blockers_matter(void) { return session.marks == FF_MARKS_AUTO && !launch_queue_is_doubled(); }

void blocker_queued(struct stream *stream, uint64_t sequence) {
  if (!blockers_matter()) return;
  if (!stream->blocker) stream->next_blocked = blocked, blocked = stream;
  if (sequence > stream->blocker) stream->blocker = sequence;
}

void blockers_note_wait(struct stream *waiter, struct stream *awaited, uint64_t sequence) {
  if (sequence >= awaited->follower.awaits)
    awaited->follower = (struct follower){waiter, waiter->shared->id, sequence, waiter->last_record};
}

/* A job seldom synchronises a side stream. It has its main stream wait for that one. */
static bool has_finished(const struct stream *stream, uint64_t sequence) {
  for (int links = 0; stream->shared->synced < sequence; links++) {
    const struct follower *next = &stream->follower;
    if (links == LONGEST_CHAIN || next->awaits < sequence || next->stream->shared->id != next->id) return false;
    stream = next->stream, sequence = next->from;
  }
  return true;
}

bool blockers_pending(void) {
  for (struct stream **link = &blocked, *stream; (stream = *link);) {
    if (has_finished(stream, stream->blocker)) stream->blocker = 0, *link = stream->next_blocked;
    else link = &stream->next_blocked;
  }
  return blocked;
}
