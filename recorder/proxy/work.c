#include "work.h"

#include "blockers.h"
#include "faults.h"
#include "graph_capture.h"
#include "images.h"
#include "marks.h"
#include "origin.h"
#include "pinned.h"
#include "session.h"

enum capture_state stream_capture_state(CUstream handle) {
  int status = 0;
  if (DRIVER(cuStreamIsCapturing, handle, &status) != CU_OK) return CAPTURE_UNKNOWN;
  return status ? CAPTURING : NOT_CAPTURING;
}

void mark_tail(CUstream handle) {
  if (!session_recording() || session.marks == FF_MARKS_OFF) return;
  uint64_t key = stream_key(handle);
  session_lock();
  struct stream *stream = stream_known(key);
  bool wanted = stream && stream->unmarked && stream->shared->synced < stream->shared->last_work;
  session_unlock();
  if (!wanted || stream_capture_state(handle) != NOT_CAPTURING) return;
  session_lock();
  if ((stream = stream_known(key))) mark_boundary(stream, handle);
  session_unlock();
}

static void learn_risk(const struct work *work, struct progress *progress) {
  const struct kernel *kernel = USUALLY(work->kind == FF_KERNEL) ? kernel_find(work->call.function) : NULL;
  progress->risk = USUALLY(kernel) ? kernel->marking_risk : work_is_transfer(work) && !work->risky ? FF_RISK_PLAIN : FF_RISK_CUSTOM;
  progress->precedes_dependent = kernel && kernel->precedes_dependent;
}

static ASIDE void describe_other(const struct work *work, uint64_t origin, struct ff_record *record) {
  if (work->kind == FF_GRAPH) {
    replay_describe(work->graph, record);
    struct ff_arguments only_origin = {.origin = origin};
    if (origin) record->detail = ARENA_ADD(&session.details, FF_ARGUMENTS, {&only_origin, sizeof only_origin});
  } else {
    record->subject = name_store(work->hook->call, &session.names);
    record->detail = transfer_store(&work->transfer, origin, &session.details);
  }
}

static void describe(const struct work *work, const struct origin *from, struct ff_record *record) {
  uint64_t origin = origin_store(from, &session.names, &session.details);
  if (USUALLY(work->kind == FF_KERNEL)) {
    struct kernel *kernel = kernel_known(work->call.function);
    record->subject = kernel_store_name(kernel, &session.names);
    record->detail = kernel_store_arguments(kernel, &work->call, origin, &session.details);
  } else {
    describe_other(work, origin, record);
  }
}

/* The rings are larger than the processor's caches, so each line is fetched a few launches before it is written. A
 * core stalls when it awaits more than about a dozen, so they are spread over the starts and the ends of launches. */
static void prefetch_details(void) {
  enum { LINE = 64, LINES = 8, AHEAD = 8192 };
  static HOT_DATA uint64_t fetched;
  if (RARELY(fetched < session.details.end)) fetched = (session.details.end + AHEAD / 2) & -(LINES * LINE);
  const uint8_t *lines = &session.shared->details[fetched % FF_DETAILS_SIZE];
#pragma GCC unroll 8
  for (int i = 0; i < LINES; i++) __builtin_prefetch(lines + i * LINE);
  fetched += fetched < session.details.end + AHEAD ? LINES * LINE : 0;
}

/* A host function takes none, nor does a copy of nothing. Of the other operations, it is known only of a wait for a value. */
static bool takes_place_in_queue(const struct work *work) {
  if (work->kind == FF_OTHER) return work->transfer.size;
  return work->kind == FF_GRAPH || work->transfer.size || !work->transfer.destination;
}

static uint64_t open_record(const struct work *work, struct stream *stream, const struct origin *origin) {
  struct kernel *previous = RARELY(work->dependent) ? kernel_known(stream->last_function) : NULL;
  if (previous) previous->precedes_dependent = true;
  stream->last_function = work->kind == FF_KERNEL ? work->call.function : NULL;
  struct ff_record record = {.kind = work->kind, .flags = work->dependent ? FF_DEPENDENT : 0,
                             .stack = stack_store(&origin->stack, &session.names), .number = ++HEADER.launches};
  describe(work, origin, &record);
  stream_catch_up(stream);
  uint64_t sequence = stream->shared->last_work = record_open(stream, record);
  stream->unmarked++;
  stream->launches++;
  stream->has_room |= USUALLY(work->kind == FF_KERNEL) || takes_place_in_queue(work);
  if (RARELY(work->kind == FF_COPY) && !work->synchronous) pinned_note_source(stream, work->transfer.source, work->transfer.size);
  prefetch_details();
  return sequence;
}

HOT ASIDE void work_begin(const struct work *work, struct progress *progress) {
  CUstream handle = hook_stream(work->hook, work->handle);
  *progress = (struct progress){.handle = handle};
  if (RARELY(!session_recording())) return;
  if (USUALLY(work->kind == FF_KERNEL)) kernel_prefetch(work->call.function);
  ledger_still_working();
  session_populate_once_busy();
  /* A mark must never be captured. If the driver won't say, the job's own call is about to fail too. The legacy
   * stream is never captured, so it is asked about only before a mark. */
  enum capture_state capture = USUALLY(handle == CU_STREAM_LEGACY) ? NOT_CAPTURING : stream_capture_state(handle);
  if ((progress->captured = capture == CAPTURING)) return;
  uint64_t key = stream_key(handle);
  struct origin origin;
  origin_take(&origin);
  session_lock();
  learn_risk(work, progress);
  struct stream *stream = progress->stream = stream_find(handle, key);
  if (USUALLY(stream)) {
    if (USUALLY(capture == NOT_CAPTURING)) mark_before(stream, handle, progress->risk, work->dependent);
    streams_await_pause();
    if (USUALLY(session_recording())) progress->sequence = open_record(work, stream, &origin);
  }
  session_unlock();
}

static bool may_wait(const struct work *work) {
  if (work->kind != FF_KERNEL) return work->kind == FF_GRAPH ? replay_may_wait(work->graph) : work->risky;
  const struct kernel *kernel = kernel_known(work->call.function);
  return !kernel || kernel->is_blocker;
}

static ASIDE void follow(const struct work *work, const struct progress *progress) {
  if (blockers_matter() && may_wait(work)) blocker_queued(progress->stream, progress->sequence);
  if (work->kind != FF_GRAPH || !replay_finish(work->graph, progress->stream, progress->handle))
    mark_after(progress->stream, progress->handle, progress->risk, progress->precedes_dependent);
}

static void close_record(const struct work *work, const struct progress *progress, CUresult result) {
  session_lock();
  record_close(progress->stream, progress->sequence, result);
  if (RARELY(mark_may_follow(progress->stream, progress->risk)) && result == CU_OK) follow(work, progress);
  prefetch_details();
  session_unlock();
}

static ASIDE void note_captured(const struct work *work, CUstream handle) {
  CUgraphNode node = capture_note_work(handle, work->hook->call, work_is_transfer(work) ? &work->transfer : NULL);
  if (images_wanted && node && work->kind == FF_KERNEL) image_captured(node, work->call.function);
}

HOT ASIDE CUresult work_end(const struct work *work, const struct progress *progress, CUresult result) {
  if (USUALLY(progress->sequence))
    close_record(work, progress, result);
  else if (progress->captured && result == CU_OK)
    note_captured(work, progress->handle);
  else if (result == CU_OK && session_recording())
    session_note(FF_LOST_LAUNCHES);
  return checked(work->hook, result);
}

/* To the watcher it is a graph without a description: work that may be anything. */
COLD struct progress work_begin_unknown(const char *call) {
  struct progress progress = {0};
  if (!session_recording()) return progress;
  struct context context = context_current();
  struct origin origin;
  origin_take(&origin);
  session_lock();
  streams_await_pause();
  if (session_recording() && (progress.stream = stream_of_unknown_work(context))) {
    struct ff_record record = {.kind = FF_GRAPH, .subject = name_store(call, &session.names),
                               .stack = stack_store(&origin.stack, &session.names), .number = ++HEADER.launches};
    stream_catch_up(progress.stream);
    progress.sequence = progress.stream->shared->last_work = record_open(progress.stream, record);
    blocker_queued(progress.stream, progress.sequence);
  }
  session_unlock();
  if (!progress.sequence && session_recording()) session_note(FF_LOST_LAUNCHES);
  return progress;
}
