/* The job's own synchronisations and events, which show for free what has finished. */
#include "blockers.h"
#include "events.h"
#include "faults.h"
#include "marks.h"
#include "session.h"
#include "words.h"
#include "work.h"

static uint64_t settled_now(void) {
  if (!session_recording()) return 0;
  session_lock();
  uint64_t sequence = records_settled();
  session_unlock();
  return sequence;
}

struct host_wait {
  uint64_t settled, record;
  struct stream *stream;
};

/* Behind a blocker no mark can tell an endless kernel from an idle job. A record does: the stream waits for itself. */
static struct host_wait host_wait_begin(CUstream handle) {
  mark_tail(handle);
  struct host_wait wait = {.settled = settled_now()};
  if (!wait.settled || !blockers_matter()) return wait;
  uint64_t key = stream_key(handle);
  session_lock();
  struct stream *stream = blockers_pending() && session_recording() ? stream_known(key) : NULL;
  if (stream && stream->shared->synced < stream->shared->last_work) {
    struct ff_record record = {.kind = FF_WAIT, .subject = stream->last_record, .number = stream->shared->id};
    wait.record = record_open(wait.stream = stream, record);
    wait.settled += wait.record == wait.settled + 1;
  }
  session_unlock();
  return wait;
}

static CUresult host_wait_end(struct host_wait wait, CUresult result) {
  if (!wait.record) return result;
  session_lock();
  record_close(wait.stream, wait.record, CU_OK);
  session_unlock();
  return result;
}

static CUresult stream_drained(const struct hook *hook, CUstream stream, uint64_t sequence, CUresult result) {
  if (result == CU_OK) WHEN_CHECKING_MEMORY(order_drained(hook_stream(hook, stream)));
  if (result == CU_OK && sequence && session_recording()) {
    uint64_t key = stream_key(hook_stream(hook, stream));
    session_lock();
    struct stream *known = stream_known(key);
    if (known) stream_synced(known, sequence);
    session_unlock();
  }
  return checked(hook, result);
}

static CUresult context_drained(const struct hook *hook, CUcontext context, uint64_t sequence, CUresult result) {
  if (result == CU_OK) WHEN_CHECKING_MEMORY(order_all_drained());
  if (result == CU_OK && sequence && session_recording()) {
    if (!context) context = driver_current_context();
    session_lock();
    streams_synced_context(context, sequence);
    session_unlock();
  }
  return checked(hook, result);
}

STREAM_HOOK(cuStreamSynchronize, cuStreamSynchronize, 2000, (CUstream stream), USING_STREAM(stream);
            struct host_wait wait = host_wait_begin(hook_stream(hook, stream));
            return stream_drained(hook, stream, wait.settled, host_wait_end(wait, real(stream)));)

STREAM_HOOK(cuStreamQuery, cuStreamQuery, 2000, (CUstream stream), USING_STREAM(stream); uint64_t sequence = settled_now();
            return stream_drained(hook, stream, sequence, real(stream));)

/* A copy of no bytes returns at once. */
HOOK_TWINS(cuMemcpyDtoH_v2, _ptds, cuMemcpyDtoH, 3020, (WORDS_3), uint64_t sequence = c ? settled_now() : 0;
           return stream_drained(hook, NULL, sequence, real(PASS_3));)

/* Only the default stream gets a mark here: another thread may be destroying any other. */
HOOK(cuCtxSynchronize, cuCtxSynchronize, 2000, false, (void), struct host_wait wait = host_wait_begin(CU_STREAM_LEGACY);
     return context_drained(hook, NULL, wait.settled, host_wait_end(wait, real()));)

HOOK(cuCtxSynchronize_v2, cuCtxSynchronize, 13000, false, (CUcontext context),
     struct host_wait wait = host_wait_begin(CU_STREAM_LEGACY);
     return context_drained(hook, context, wait.settled, host_wait_end(wait, real(context)));)

static CUresult recorded(const struct hook *hook, struct event_point point, CUstream stream, CUresult result) {
  if (result == CU_OK) event_recorded(point), WHEN_CHECKING_MEMORY(order_recorded(point.event, hook_stream(hook, stream)));
  return checked(hook, result);
}

STREAM_HOOK(cuEventRecord, cuEventRecord, 2000, (CUevent event, CUstream stream),
            USING_EVENT(event); USING_STREAM(stream);
            struct event_point point = event_prepare(event, hook_stream(hook, stream));
            return recorded(hook, point, stream, real(event, stream));)

STREAM_HOOK(cuEventRecordWithFlags, cuEventRecordWithFlags, 11010, (CUevent event, CUstream stream, unsigned flags),
            USING_EVENT(event); USING_STREAM(stream);
            struct event_point point = event_prepare(event, hook_stream(hook, stream));
            return recorded(hook, point, stream, real(event, stream, flags));)

/* These stand for the work of many streams. */
#define RECORD_ALL(call, version)                                                                            \
  HOOK(call, call, version, false, (word context, CUevent event), USING_EVENT(event); event_forget(event); \
       return checked(hook, real(context, event));)

RECORD_ALL(cuCtxRecordEvent, 12050)
RECORD_ALL(cuGreenCtxRecordEvent, 12040)

#define REACH_EVENT(call)                                                                          \
  HOOK(call, call, 2000, false, (CUevent event), USING_EVENT(event);                                \
       struct event_point point = event_point(event);                                              \
       CUresult result = real(event); if (result == CU_OK) event_reached(point);                   \
       if (result == CU_OK) WHEN_CHECKING_MEMORY(order_reached(event));                            \
       return checked(hook, result);)

REACH_EVENT(cuEventSynchronize)
REACH_EVENT(cuEventQuery)

STREAM_HOOK(cuStreamWaitEvent, cuStreamWaitEvent, 3020, (CUstream stream, CUevent event, unsigned flags), {
  USING_STREAM(stream);
  USING_EVENT(event);
  struct event_point point = event_point(event);
  CUresult result = real(stream, event, flags);
  if (result == CU_OK) event_awaited(point, hook_stream(hook, stream));
  if (result == CU_OK) WHEN_CHECKING_MEMORY(order_awaited(event, hook_stream(hook, stream)));
  return checked(hook, result);
})

HOOK(cuEventDestroy_v2, cuEventDestroy, 4000, false, (CUevent event), DESTROYING(EVENT_HANDLE, event); event_forget(event);
     return checked(hook, real(event));)

/* The handle may come back as another stream. The old one's work goes on, and gets a last mark. */
static void retire(CUstream handle) {
  if (!session_started() || (uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD) return;
  session_lock();
  bool known = stream_known((uintptr_t)handle) != NULL;
  session_unlock();
  if (!known) return;
  bool plain = stream_capture_state(handle) == NOT_CAPTURING;
  session_lock();
  struct stream *stream = stream_known((uintptr_t)handle);
  if (stream && plain && stream->shared->synced < stream->shared->last_work) mark_boundary(stream, handle);
  if (stream) stream_retire(stream);
  session_unlock();
}

HOOK(cuStreamDestroy, cuStreamDestroy, 2000, false, (CUstream stream), DESTROYING(STREAM_HANDLE, stream);
     retire(stream); return checked(hook, real(stream));)
HOOK(cuStreamDestroy_v2, cuStreamDestroy, 4000, false, (CUstream stream), DESTROYING(STREAM_HANDLE, stream);
     retire(stream); return checked(hook, real(stream));)
