#include "allocator.h"

#include "accesses.h"
#include "autograd.h"
#include "driver.h"
#include "journal.h"
#include "session.h"

#define ALIGNMENT 16u      /* the widest load */
#define PYTORCH_GRAIN 512u /* to which it rounds and aligns */

/* A page for every small tensor would be too much: ResNet-50 has 900, with 13 MB in all. Past the first few, pages go to
 * tensors unlike those that have one, and to the lines whose tensors hand-written kernels were given. The others share
 * pages, and have only their margins to protect them. */
#define SMALL_BYTES (GPU_PAGE / 4 - 2 * PYTORCH_GRAIN)
#define PAGES_FOR_ANY 32
#define PAGES_FOR_ALIKE 2
#define PAGES_FOR_EXPOSED 16
#define PAGES_IN_ALL 1024

static struct table pages_by_kind, exposed_lines; /* a line or a size -> how many; a line -> true */
static uint64_t small_pages;

static uint64_t rounded(uint64_t size, uint64_t grain) { return (size + grain - 1) / grain * grain; }

static uint64_t size_key(uint64_t size) { return hash_mix(0, size) | 1; }

static bool earns_page(uint64_t line, uint64_t size) {
  if (small_pages < PAGES_FOR_ANY || small_pages >= PAGES_IN_ALL) return small_pages < PAGES_FOR_ANY;
  if (table_get(&exposed_lines, line)) return table_get(&pages_by_kind, line) < PAGES_FOR_EXPOSED;
  return table_get(&pages_by_kind, line) < PAGES_FOR_ALIKE && table_get(&pages_by_kind, size_key(size)) < PAGES_FOR_ALIKE;
}

void tensor_exposed(const struct block *block) {
  if (block->tensor.size <= SMALL_BYTES) table_put(&exposed_lines, block->line, true);
}

static void count_page(uint64_t kind, bool is_new) {
  uint64_t pages = table_take(&pages_by_kind, kind);
  if (is_new || pages > 1) table_put(&pages_by_kind, kind, is_new ? pages + 1 : pages - 1);
}

static void count(const struct block *block, bool is_new) {
  void (*change)(struct statistic *, uint64_t) = is_new ? statistic_add : statistic_remove;
  struct usage *usage = &usages[block->span->home.device];
  change(&usage->tensors, 1);
  change(&usage->tensor_bytes, rounded(block->tensor.size, PYTORCH_GRAIN));
  change(&usage->requested_bytes, block->tensor.size);
  change(&usage->block_bytes, block->span->block_size);
  if (block->tensor.size > SMALL_BYTES || block->span->block_size < GPU_PAGE) return;
  small_pages = is_new ? small_pages + 1 : small_pages - 1;
  count_page(block->line, is_new);
  count_page(size_key(block->tensor.size), is_new);
}

static uint64_t store_here(void) {
  if (!session_recording()) return 0;
  struct stack stack;
  stack_take(&stack, false);
  struct autograd_node node = autograd_running();
  session_lock();
  uint64_t stored = stack_store(&stack, &session.names);
  if (!stored && node.type) stored = autograd_forward_stack(node.number);
  session_unlock();
  return stored;
}

uint64_t tensor_allocate(struct home home, uint64_t size) {
  uint64_t stack = store_here(), line = hash_mix(stack, (uintptr_t)autograd_running().type) | 1;
  session_lock();
  bool is_alone = size > SMALL_BYTES || earns_page(line, size);
  session_unlock();
  struct block *block = cache_take(home, is_alone ? rounded(size, GPU_PAGE) : rounded(size, PYTORCH_GRAIN) + 2 * PYTORCH_GRAIN);
  if (!block) return 0;
  uint64_t address = is_alone ? block->end - rounded(size, ALIGNMENT) : block->start + PYTORCH_GRAIN;
  session_lock();
  block->tensor = (struct tensor){address, size, stack};
  block->line = line, block->generation++, block->is_live = true, block->awaits_write = false;
  count(block, true);
  session_unlock();
  journal_tensor(FF_BY_PYTORCH, (void *)address, (int64_t)size);
  return address;
}

bool tensor_free(uint64_t address, uint64_t *size, int *device) {
  uint64_t stack = store_here();
  session_lock();
  struct block *block = block_at(address);
  if (block) {
    block->is_live = false, block->freed_at = stack, block->freed_time = check_page->clock++;
    *size = block->tensor.size, *device = block->span->home.device;
    count(block, false);
    accesses_note_free(block);
  }
  session_unlock();
  if (!block) return false;
  journal_tensor(FF_BY_PYTORCH, (void *)address, -(int64_t)*size);
  cache_give(block);
  return true;
}

bool tensor_used_on(uint64_t address, CUstream stream) {
  session_lock();
  struct block *block = block_at(address);
  bool is_known = !block || !block->is_live || stream == block->span->home.stream;
  for (unsigned i = 0; !is_known && i < block->other_count && i < OTHER_STREAMS; i++) is_known = block->others[i] == stream;
  if (!is_known && block->other_count++ < OTHER_STREAMS) block->others[block->other_count - 1] = stream;
  session_unlock();
  return block != NULL;
}

EXPORT struct usage *firstfault_guarded_usage(int device) { return (unsigned)device < FF_DEVICES ? &usages[device] : NULL; }

EXPORT bool firstfault_is_guarded(uint64_t address) {
  session_lock();
  bool is_ours = block_at(address);
  session_unlock();
  return is_ours;
}
