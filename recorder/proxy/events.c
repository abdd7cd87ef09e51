#include "events.h"

#include "blockers.h"
#include "journal.h"
#include "marks.h"
#include "session.h"
#include "work.h"

#define REMEMBERED 4096

static struct event_point points[REMEMBERED];

static struct event_point *place(CUevent event) { return &points[hash_mix(0, (uintptr_t)event) % REMEMBERED]; }

struct event_point event_prepare(CUevent event, CUstream handle) {
  struct event_point point = {.event = event};
  if (!session_recording()) return point;
  bool plain = stream_capture_state(handle) == NOT_CAPTURING;
  uint64_t key = stream_key(handle);
  session_lock();
  if (place(event)->event == event) *place(event) = point;
  struct stream *stream = plain ? stream_known(key) : NULL;
  if (stream) mark_boundary(stream, handle);
  if (stream && !stream->in_flight) point = (struct event_point){event, stream, stream->shared->id, stream->last_record};
  session_unlock();
  return point;
}

void event_recorded(struct event_point point) {
  if (!point.stream) return;
  session_lock();
  *place(point.event) = point;
  session_unlock();
}

void event_forget(CUevent event) {
  WHEN_CHECKING_MEMORY(order_forget(event));
  session_lock();
  if (place(event)->event == event) *place(event) = (struct event_point){0};
  session_unlock();
}

struct event_point event_point(CUevent event) {
  if (!session_recording()) return (struct event_point){0};
  session_lock();
  struct event_point point = place(event)->event == event ? *place(event) : (struct event_point){0};
  session_unlock();
  return point;
}

void event_reached(struct event_point point) {
  if (!point.stream || !session_recording()) return;
  session_lock();
  if (point.stream->shared->id == point.stream_id) stream_synced(point.stream, point.sequence);
  session_unlock();
}

void event_awaited(struct event_point point, CUstream handle) {
  if (!session_recording() || stream_capture_state(handle) != NOT_CAPTURING) return;
  uint64_t key = stream_key(handle);
  session_lock();
  struct stream *stream = stream_find(handle, key);
  streams_await_pause();
  if (stream && !point.stream && session_recording()) {
    stream->after_blind_wait = HEADER.sequence + 1;
    blocker_queued(stream, stream->after_blind_wait); /* The event may be another process's. */
    journal_add((struct ff_journal){.kind = FF_BLIND_WAIT, .address = stream->shared->id}, NULL);
  } else if (stream && stream != point.stream && session_recording()) {
    struct ff_record wait = {.kind = FF_WAIT, .subject = point.sequence, .number = point.stream_id};
    record_close(stream, record_open(stream, wait), CU_OK);
    if (point.stream->shared->id == point.stream_id) blockers_note_wait(stream, point.stream, point.sequence);
  }
  session_unlock();
}
