/* The job's streams, and the records that are queued on them. All but stream_key need the lock. */
#pragma once

#include "contexts.h"
#include "cuda_api.h"
#include "format.h"
#include <stdbool.h>

struct stream {
  _Alignas(64) struct ff_stream *shared; /* All that a launch needs is in one cache line. */
  uint64_t key;      /* 0 once retired */
  CUdeviceptr slots; /* 0 while it can't be marked */
  bool refused;      /* The driver refused a mark on it. */
  uint32_t index;    /* its slot, too */
  uint32_t in_flight; /* calls that have a record and have not returned */
  uint32_t unmarked;  /* launches since its last mark */
  uint64_t launches, last_record;
  CUfunction last_function;
  bool has_room; /* Since its last mark, a launch has taken a place in the driver's queue, and so earned one. */
  uint64_t after_blind_wait; /* the first sequence after its newest wait that has no record */
  uint64_t blocker;          /* the sequence of its newest, or 0 once that has finished: see blockers.h */
  struct stream *next_blocked;
  struct follower {
    struct stream *stream; /* the last to wait for this one */
    uint32_t id;
    uint64_t awaits, from; /* this stream's sequence, and that of the wait */
  } follower;
};

/* Tells apart the default streams of each context and thread. */
uint64_t stream_key(CUstream handle);

/* Drops the lock while it asks the driver about a new stream. NULL when it can't be tracked. */
struct stream *stream_find(CUstream handle, uint64_t key);
struct stream *stream_known(uint64_t key);
/* Stands for whichever streams of the context were given work by calls that we don't know. It takes no marks. */
struct stream *stream_of_unknown_work(struct context context);

/* Whether the GPU has written the stream's newest mark. */
bool stream_reached_mark(const struct stream *stream);

/* What the context has queued that is not known to be done: nothing, only what a mark will tell the end of, or more. */
enum backlog { BACKLOG_NONE, BACKLOG_MARKED, BACKLOG_UNMARKED };
enum backlog streams_backlog(CUcontext context);

/* During a pause, whoever is about to queue work or a wait drops the lock and waits. */
void streams_pause(bool begins);
void streams_await_pause(void);

void stream_retire(struct stream *stream);
void streams_retire_context(CUcontext context);
void streams_unpin(void);

/* Publishes a record whose call is about to be made, and returns its sequence. */
uint64_t record_open(struct stream *stream, struct ff_record record);
void record_close(struct stream *stream, uint64_t sequence, CUresult result);

/* The sequence up to which every call has returned. A synchronisation that starts now covers those. */
uint64_t records_settled(void);
void stream_synced(struct stream *stream, uint64_t sequence);
/* Before new work. A stream that finished long ago is finished up to now, whatever the ring has dropped since. */
void stream_catch_up(struct stream *stream);
void streams_synced_context(CUcontext context, uint64_t sequence);
