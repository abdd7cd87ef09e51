/* Hand-written kernels, whose launches no operator accounts for. */
#include <string.h>

#include "accesses.h"
#include "allocator.h"
#include "device_code.h"
#include "order.h"
#include "session.h"
#include "work.h"

#define MARGIN_BYTES 4096u
#define STRAY_KERNELS 16

static _Thread_local int unwatched_kernels; /* -1 on a thread that is watched */

void check_thread_is_watched(void) { unwatched_kernels = -1; }

static void note_thread(const struct kernel *kernel) {
  bool is_stray = unwatched_kernels >= 0 && kernel && strstr(kernel->name, "2at6native");
  if (is_stray && ++unwatched_kernels > STRAY_KERNELS) check_lapsed(UNWATCHED_THREAD);
}

/* A framework's structures hold stale pointers in their padding, and it may name a workspace that it has just freed. */
static bool is_hand_written(const struct kernel *kernel) {
  return kernel && kernel->risk != FF_RISK_PLAIN && !strstr(kernel->name, "2at6native") && !strstr(kernel->name, "cusparse");
}

/* Of a structure only the first word is taken, which is where arrays and accessors keep their data. */
static size_t pointers_of(const struct kernel *kernel, const struct kernel_call *call, struct use *uses) {
  const uint8_t *buffer = kernel_packed_arguments(call).bytes;
  size_t count = 0;
  for (size_t i = 0; i < kernel->parameter_count && count < POINTERS && (call->parameters || buffer); i++) {
    const void *value = buffer ? buffer + kernel->parameters[i].offset : call->parameters[i];
    uint64_t address = 0;
    if (value && kernel->parameters[i].size % 8 == 0 && kernel->parameters[i].size) memcpy(&address, value, sizeof address);
    if (address >> 32 && !(address >> 56)) uses[count++] = (struct use){address, 1, PARTLY | POINTER_ONLY};
  }
  return count;
}

static void add_margin(struct launch_check *check, const struct block *block, uint64_t start, uint64_t size) {
  if (size) check->margins[check->margin_count++] = (struct margin){start, size, block->tensor};
}

static void find_margins(struct launch_check *check, const struct use *uses, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const struct block *block = block_at(uses[i].start);
    if (!block || !block->is_live) continue;
    tensor_exposed(block);
    uint64_t start = block->tensor.address, end = start + block->tensor.size;
    uint64_t before = start - block->start < MARGIN_BYTES ? start - block->start : MARGIN_BYTES;
    add_margin(check, block, start - before, before);
    add_margin(check, block, end, block->end - end < MARGIN_BYTES ? block->end - end : MARGIN_BYTES);
  }
}

static void tell_agent(const struct launch_site *site, const struct use *uses, size_t count) {
  struct foreign_launch *launch = &check_page->foreign[check_page->foreign_count % FOREIGN_LAUNCHES];
  *launch = (struct foreign_launch){.site = *site};
  for (size_t i = 0; i < count; i++) launch->pointers[i] = uses[i].start;
  __atomic_store_n(&check_page->foreign_count, check_page->foreign_count + 1, __ATOMIC_RELEASE);
}

static struct launch_site site_of_work(const struct progress *progress) {
  const struct ff_record *record = &session.shared->records[progress->sequence % FF_RECORDS];
  return progress->sequence ? (struct launch_site){record->subject, record->stack, record->detail, record->number, 0} : site_of(NULL);
}

static void check_kernel(const struct work *work, const struct progress *progress, struct launch_check *check) {
  struct use uses[POINTERS];
  session_lock();
  struct kernel *kernel = kernel_find(work->call.function);
  note_thread(kernel);
  size_t count = is_hand_written(kernel) ? pointers_of(kernel, &work->call, uses) : 0;
  uint64_t name = count ? kernel_store_name(kernel, &session.names) : 0;
  /* torch.compile's kernels keep to their buffers, and are too many to paint around. */
  if (count && checks_memory && !kernel_is_generated(kernel->name)) find_margins(check, uses, count);
  session_unlock();
  if (!count) return;
  check->site = site_of_work(progress);
  check->site.subject = name;
  session_lock();
  tell_agent(&check->site, uses, count);
  session_unlock();
  if (checks_memory) accesses_add(progress->handle, progress->captured, check_page->clock, &check->site, uses, count);
  if (check->margin_count) margins_paint(progress->handle, check);
}

void check_before(const struct work *work, const struct progress *progress, struct launch_check *check) {
  check->margin_count = 0;
  if (!session_recording()) return;
  int stream = checks_memory && !progress->captured ? order_stream(progress->handle) : UNORDERED;
  if (work->kind == FF_KERNEL) check_kernel(work, progress, check);
  if (work->kind == FF_OTHER && stream != UNORDERED) { /* It may wait for a value that any stream writes. */
    session_lock();
    order_after_everything(stream);
    session_unlock();
  }
}

void check_after(const struct work *work, const struct progress *progress, struct launch_check *check) {
  if (check->margin_count && session_recording()) margins_verify(progress->handle, check);
  if (checks_memory && work->synchronous && work->kind == FF_COPY) order_drained(progress->handle);
}
