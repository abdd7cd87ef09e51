#include "streams.h"

#include "contexts.h"
#include "driver.h"
#include "journal.h"
#include "session.h"

#define LONG_PAUSE 1024
#define LONGEST_WAIT 2000 /* naps */
#define RECORDS_AHEAD 3

static struct stream streams[FF_STREAMS];
static struct table by_key;
static uint32_t last_id, next_victim;
static HOT_DATA struct stream *latest; /* that was found */
static HOT_DATA uint32_t calls_in_flight;
static HOT_DATA int pauses;
static HOT_DATA uint64_t settled;

#define EACH_STREAM(stream) for (struct stream *stream = streams; stream < streams + HEADER.streams; stream++)

uint64_t stream_key(CUstream handle) {
  if (RARELY(handle != CU_STREAM_LEGACY) && handle != CU_STREAM_PER_THREAD) return (uintptr_t)handle;
  uintptr_t context = (uintptr_t)driver_current_context();
  return hash_mix(context, USUALLY(handle == CU_STREAM_LEGACY) ? 0 : (uint64_t)session_thread() << 32) | 1;
}

struct stream *stream_known(uint64_t key) { return TABLE_POINTER(&by_key, key); }

void stream_retire(struct stream *stream) {
  table_take(&by_key, stream->key);
  stream->key = 0;
  stream->slots = 0;
}

bool stream_reached_mark(const struct stream *stream) {
  return __atomic_load_n(&session.shared->slots[stream->index], __ATOMIC_RELAXED) == (uint32_t)stream->shared->last_mark;
}

/* A slot can pass to another stream only when no mark is still on its way to it. */
static bool is_idle(const struct stream *stream) {
  return !stream->in_flight && (stream_reached_mark(stream) || stream->shared->synced >= stream->shared->last_mark);
}

enum backlog streams_backlog(CUcontext context) {
  enum backlog backlog = BACKLOG_NONE;
  EACH_STREAM(stream) {
    const struct ff_stream *facts = stream->shared;
    uint64_t newest = stream->last_record > stream->after_blind_wait ? stream->last_record : stream->after_blind_wait;
    if (facts->context != (uintptr_t)context || facts->synced >= newest) continue;
    if (facts->last_mark < newest) return BACKLOG_UNMARKED;
    if (!stream_reached_mark(stream)) backlog = BACKLOG_MARKED;
  }
  return backlog;
}

void streams_pause(bool begins) { pauses += begins ? 1 : -1; }

/* Not for ever: this thread may hold the loader's lock, which the one that asked for the pause may need. */
void streams_await_pause(void) {
  for (int naps = 0; RARELY(pauses) && naps < LONGEST_WAIT; naps++) session_nap();
}

static struct stream *claim(void) {
  if (HEADER.streams < FF_STREAMS) return &streams[HEADER.streams++];
  for (uint32_t tries = 0; tries < 2 * FF_STREAMS; tries++) {
    struct stream *stream = &streams[next_victim++ % FF_STREAMS];
    if (!is_idle(stream) || stream->blocker || (stream->key && tries < FF_STREAMS)) continue; /* retired ones first */
    stream_retire(stream);
    return stream;
  }
  return NULL;
}

static struct stream *add(uint64_t key, struct ff_stream facts) {
  struct stream *stream = claim();
  if (!stream) return NULL;
  uint32_t index = (uint32_t)(stream - streams);
  *stream = (struct stream){.shared = &session.shared->streams[index], .key = key, .index = index};
  facts.id = ++last_id;
  facts.last_mark = HEADER.sequence;
  __atomic_store_n(&session.shared->slots[index], (uint32_t)facts.last_mark, __ATOMIC_RELAXED);
  *stream->shared = facts;
  return table_put(&by_key, key, (uintptr_t)stream) ? stream : NULL;
}

static bool ask_driver(CUstream handle, struct ff_stream *facts, CUdeviceptr *slots) {
  struct context current = context_current();
  CUcontext owner = current.handle;
  unsigned flags = 0;
  if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
    int mode = driver_relax_capture();
    if (DRIVER(cuStreamGetCtx, handle, &owner) != CU_OK) owner = NULL;
    if (DRIVER(cuStreamGetFlags, handle, &flags) != CU_OK) flags = CU_STREAM_NON_BLOCKING;
    driver_restore_capture(mode);
  }
  facts->flags = handle == CU_STREAM_LEGACY ? FF_STREAM_LEGACY : flags & CU_STREAM_NON_BLOCKING ? 0 : FF_STREAM_BLOCKING;
  facts->context = (uintptr_t)owner;
  facts->device = (int16_t)(owner == current.handle ? current.device : context_device(owner));
  *slots = owner == current.handle ? current.slots : 0;
  return owner != NULL;
}

/* A stream first seen from another context gets its slots when it is used from its own. Asking takes a few calls,
 * so it is tried only now and then. */
static bool is_due_for_slots(const struct stream *stream) {
  return RARELY(!stream->slots) && !stream->refused && session.marks != FF_MARKS_OFF && stream->unmarked % 64 == 1;
}

static ASIDE struct stream *find(CUstream handle, uint64_t key) {
  struct stream *stream = stream_known(key);
  if (stream && !is_due_for_slots(stream)) return stream;
  struct ff_stream facts = {0};
  CUdeviceptr slots;
  session_unlock();
  bool valid = ask_driver(handle, &facts, &slots);
  session_lock();
  if (!(stream = stream_known(key)) && valid) stream = add(key, facts);
  if (stream && slots && !stream->refused) stream->slots = slots;
  return stream;
}

struct stream *stream_find(CUstream handle, uint64_t key) {
  if (RARELY(!latest || latest->key != key || is_due_for_slots(latest))) latest = find(handle, key);
  return latest;
}

struct stream *stream_of_unknown_work(struct context context) {
  uint64_t key = hash_mix((uintptr_t)context.handle, UINT64_MAX) | 1;
  struct stream *stream = stream_known(key);
  return stream ? stream : add(key, (struct ff_stream){.context = (uintptr_t)context.handle, .device = (int16_t)context.device});
}

void streams_retire_context(CUcontext context) {
  EACH_STREAM(stream) {
    if (stream->shared->context != (uintptr_t)context) continue;
    stream_synced(stream, HEADER.sequence); /* Its work can no longer fault. */
    stream_retire(stream);
  }
}

void streams_unpin(void) {
  EACH_STREAM(stream) stream->slots = 0;
}

uint64_t record_open(struct stream *stream, struct ff_record record) {
  uint64_t sequence = HEADER.sequence + 1;
  __atomic_store_n(&HEADER.sequence, sequence, __ATOMIC_RELEASE);
  record.time = session_time();
  record.stream = stream->shared->id;
  record.thread = session_thread();
  record.result = FF_PENDING;
  if (RARELY(stream->in_flight++)) record.flags |= FF_OVERLAP;
  calls_in_flight++;
  stream->last_record = sequence;
  /* Until its sequence is there, a reader takes the record for torn. */
  struct ff_record *place = &session.shared->records[sequence % FF_RECORDS];
  __atomic_store_n(&place->sequence, 0, __ATOMIC_RELAXED);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  *place = record;
  __atomic_store_n(&place->sequence, sequence, __ATOMIC_RELEASE);
  __builtin_prefetch(&session.shared->records[(sequence + RECORDS_AHEAD) % FF_RECORDS], 1);
  return sequence;
}

void record_close(struct stream *stream, uint64_t sequence, CUresult result) {
  struct ff_record *place = &session.shared->records[sequence % FF_RECORDS];
  if (USUALLY(place->sequence == sequence)) place->result = result;
  stream->in_flight--;
  if (USUALLY(!--calls_in_flight)) settled = HEADER.sequence;
}

uint64_t records_settled(void) { return settled; }

void stream_synced(struct stream *stream, uint64_t sequence) {
  if (sequence <= stream->shared->synced) return;
  if (stream->last_record > stream->shared->synced && session_recording())
    journal_add((struct ff_journal){.kind = FF_SYNCED, .address = stream->shared->id, .size = sequence}, NULL);
  stream->shared->synced = sequence;
}

void stream_catch_up(struct stream *stream) {
  const struct ff_stream *facts = stream->shared;
  if (USUALLY(HEADER.sequence - facts->last_work < LONG_PAUSE) || !is_idle(stream)) return;
  if (facts->last_mark >= facts->last_work || facts->synced >= facts->last_work) stream->shared->idle_until = HEADER.sequence;
}

void streams_synced_context(CUcontext context, uint64_t sequence) {
  EACH_STREAM(stream)
    if (stream->shared->context == (uintptr_t)context) stream_synced(stream, sequence);
}
