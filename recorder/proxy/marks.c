#include "marks.h"

#include "blockers.h"
#include "budget.h"
#include "driver.h"
#include "faults.h"
#include "launch_queue.h"
#include "session.h"

/* A mark takes about 2.6 microseconds of GPU time, so this is about 1% of the job's. */
static struct budget budget = {.interval = 250000, .reserve = 2048};

/* What each use must leave in the budget, so that the least useful marks stop first. */
enum { KEEP_AFTER_INDEXING = 0, KEEP_BOUNDARY = 256, KEEP_AFTER_CUSTOM = 512, KEEP_BEFORE = 1024 };
enum { PLAIN_RUN = 64, KEEP_PLAIN = 256 };
/* Where the GPU keeps up, the host sets the job's pace, and each mark's call lengthens the step. */
enum { PLAIN_RUN_AT_HOST_PACE = 4 * PLAIN_RUN };
/* cuDNN, for one, uses a stream of its own twice and never waits for it. Unmarked, that work would stay a suspect. */
enum { FIRST_LAUNCHES = 8 };

static bool is_new_side_stream(const struct stream *stream) {
  return stream->launches <= FIRST_LAUNCHES && !(stream->shared->flags & FF_STREAM_LEGACY);
}

static bool is_blocked(void) {
  if (!blockers_pending()) return false;
  session_note(FF_SHORT_QUEUE);
  return true;
}

static bool fits_in_queue(const struct stream *stream) {
  if (!launch_queue_is_doubled()) return !is_blocked();
  return stream->has_room || stream_reached_mark(stream) || session.marks == FF_MARKS_ALL;
}

/* With another thread inside a call on the stream, we can't know what a mark would come after. */
static bool can_mark(const struct stream *stream) {
  return stream->slots && stream->unmarked && !stream->in_flight && session_recording() && fits_in_queue(stream);
}

static CUdeviceptr slot_address(const struct stream *stream, uint32_t slot) {
  return stream->slots + slot * sizeof *session.shared->slots;
}

static uint64_t open_mark(struct stream *stream) {
  stream->unmarked = 0;
  stream->has_room = false;
  stream->shared->last_mark = record_open(stream, (struct ff_record){.kind = FF_MARK});
  return stream->shared->last_mark;
}

static bool check(struct stream *stream, CUresult result) {
  if (result == CU_OK) return true;
  if (fault_is_sticky(result)) {
    HEADER.mark_error = result; /* The job gets it from its own next call. */
  } else {
    stream->slots = 0;
    stream->refused = true;
    if (result != CU_DEINITIALIZED) session_note(FF_MARKS_REFUSED);
  }
  return false;
}

static void place(struct stream *stream, CUstream handle) {
  CUdeviceptr address = slot_address(stream, stream->index);
  uint64_t sequence = open_mark(stream);
  session_unlock();
  CUresult result = driver.cuStreamWriteValue32_v2(handle, address, (uint32_t)sequence, 0);
  session_lock();
  record_close(stream, sequence, result);
  check(stream, result);
}

/* While a blocking stream is captured, the job's own call must be the one that the driver refuses. */
static bool legacy_is_usable(const struct stream *stream) {
  int capturing = 0;
  session_unlock();
  CUresult result = DRIVER(cuStreamIsCapturing, CU_STREAM_LEGACY, &capturing);
  session_lock();
  return result == CU_OK && !capturing && can_mark(stream);
}

static bool ends_plain_run(const struct stream *stream) {
  if (RARELY(stream->unmarked >= PLAIN_RUN_AT_HOST_PACE)) return true;
  return RARELY(stream->unmarked % PLAIN_RUN == 0) && stream->unmarked && !stream_reached_mark(stream);
}

static ASIDE void weigh_before(struct stream *stream, CUstream handle, enum ff_risk risk, bool dependent) {
  if (!can_mark(stream)) return;
  bool wanted = session.marks == FF_MARKS_ALL ||
                (!dependent && risk != FF_RISK_PLAIN && budget_spend(&budget, KEEP_BEFORE)) ||
                (!dependent && ends_plain_run(stream) && budget_spend(&budget, KEEP_PLAIN));
  if (wanted && (handle != CU_STREAM_LEGACY || legacy_is_usable(stream))) place(stream, handle);
}

void mark_after(struct stream *stream, CUstream handle, enum ff_risk risk, bool precedes_dependent) {
  if (!can_mark(stream)) return;
  bool wanted = session.marks == FF_MARKS_ALL ||
                (!precedes_dependent && risk != FF_RISK_PLAIN &&
                 budget_spend(&budget, risk == FF_RISK_INDEXING ? KEEP_AFTER_INDEXING : KEEP_AFTER_CUSTOM)) ||
                (!precedes_dependent && is_new_side_stream(stream) && budget_spend(&budget, KEEP_BOUNDARY));
  if (wanted) place(stream, handle);
}

static bool is_routine(enum ff_risk risk) { return risk == FF_RISK_PLAIN && session.marks != FF_MARKS_ALL; }

void mark_before(struct stream *stream, CUstream handle, enum ff_risk risk, bool dependent) {
  if (RARELY(!is_routine(risk) || ends_plain_run(stream))) weigh_before(stream, handle, risk, dependent);
}

bool mark_may_follow(const struct stream *stream, enum ff_risk risk) { return !is_routine(risk) || is_new_side_stream(stream); }

void mark_boundary(struct stream *stream, CUstream handle) {
  if (can_mark(stream) && (session.marks == FF_MARKS_ALL || budget_spend(&budget, KEEP_BOUNDARY))) place(stream, handle);
}

void mark_step(struct stream *stream, CUstream handle, bool needed) {
  /* Their own, so that a job with many indexing kernels still has its steps counted. */
  static struct budget for_steps = {.interval = 250000, .reserve = 2048};
  static struct budget at_host_pace = {.interval = 100000000, .reserve = 128};
  if (!stream->slots || stream->in_flight || stream->last_record == stream->shared->last_mark || is_blocked()) return;
  bool is_free = needed || session.marks == FF_MARKS_ALL || !stream_reached_mark(stream);
  if (session_recording() && budget_spend(is_free ? &for_steps : &at_host_pace, 0)) place(stream, handle);
}

bool mark_replay(struct stream *stream, CUstream handle, const uint32_t *slots, size_t count) {
  if (!stream->slots || !session_recording() || !fits_in_queue(stream)) return false;
  struct cu_memop writes[MARKS_MAX_RESETS + 1] = {0};
  for (size_t i = 0; i < count; i++)
    writes[i] = (struct cu_memop){.operation = CU_MEMOP_WRITE_32, .address = slot_address(stream, slots[i])};
  uint64_t sequence = can_mark(stream) ? open_mark(stream) : 0;
  if (sequence)
    writes[count++] = (struct cu_memop){
        .operation = CU_MEMOP_WRITE_32, .address = slot_address(stream, stream->index), .value = (uint32_t)sequence};
  session_unlock();
  CUresult result = DRIVER(cuStreamBatchMemOp_v2, handle, (unsigned)count, writes, 0);
  session_lock();
  if (sequence) record_close(stream, sequence, result);
  return check(stream, result);
}
