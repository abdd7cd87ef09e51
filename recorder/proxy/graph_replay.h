/* Executable graphs: each keeps a whole description of itself, which goes into the recording when it is replayed. */
#pragma once

#include "graph_plan.h"
#include "streams.h"

/* Without the lock. replay_register takes the plan over. */
void replay_register(CUgraphExec graph, const struct shape *shape, struct plan *plan);
void replay_update(CUgraphExec graph, const struct shape *shape);
void replay_edited(CUgraphExec graph);
void replay_forget(CUgraphExec graph);
struct plan replay_plan(CUgraphExec graph); /* borrowed, until the graph is destroyed */

bool replay_may_wait(CUgraphExec graph); /* with the lock */

/* With the lock, before and after a launch. replay_finish drops it, and is false for a graph without marks. */
void replay_describe(CUgraphExec graph, struct ff_record *record);
bool replay_finish(CUgraphExec graph, struct stream *stream, CUstream handle);
