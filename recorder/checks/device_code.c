#include "device_code.h"

#include <pthread.h>

#include "driver.h"
#include "format.h"
#include "scan.h"
#include "work.h"

#define SCAN_THREADS 256
#define SCAN_BLOCKS 1024 /* as many as an H100 runs at once */
#define LOADS 2          /* for each thread, until there are that many */
#define MARGIN_THREADS 1024

extern const char ptx[];
__asm__(".pushsection .rodata\n.hidden ptx\n.globl ptx\nptx: .incbin \"" CHECKS_PTX "\"\n.byte 0\n.popsection");

HOT_DATA bool checks_are_on, checks_memory;
struct check_page *check_page;
static size_t page_size;

static struct device_code {
  CUcontext context;
  CUfunction scan, margins;
  CUdeviceptr page;
  bool tried;
} devices[FF_DEVICES];

/* For src/firstfault/agent/checks. The other exported functions here are for recorder/operators. */
EXPORT void firstfault_checks_start(struct check_page *page, size_t size, bool memory) {
  check_page = page, page_size = size;
  checks_memory = memory, checks_are_on = true;
}

static CUcontext primary(int device) {
  CUcontext context = __atomic_load_n(&devices[device].context, __ATOMIC_RELAXED);
  if (!context && DRIVER(cuDevicePrimaryCtxRetain, &context, device) == CU_OK)
    __atomic_store_n(&devices[device].context, context, __ATOMIC_RELAXED);
  return context;
}

bool device_enter(int device) {
  CUcontext own = primary(device), current = driver_current_context();
  return own && own != current && DRIVER(cuCtxPushCurrent_v2, own) == CU_OK && current;
}

void device_leave(bool entered) {
  if (entered) (void)DRIVER(cuCtxPopCurrent_v2, &(CUcontext){NULL});
}

static COLD void load(struct device_code *code) {
  enum { PORTABLE = 1 };
  static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&loading);
  void *module;
  int mode = driver_relax_capture();
  static bool pinned;
  pinned = pinned || DRIVER(cuMemHostRegister_v2, check_page, page_size, PORTABLE | CU_REGISTER_DEVICE_MAP) == CU_OK;
  if (!code->tried && DRIVER(cuModuleLoadData, &module, ptx) == CU_OK &&
      DRIVER(cuModuleGetFunction, &code->scan, module, "firstfault_scan") == CU_OK &&
      DRIVER(cuModuleGetFunction, &code->margins, module, "firstfault_margins") == CU_OK)
    (void)DRIVER(cuMemHostGetDevicePointer_v2, &code->page, check_page, 0);
  driver_restore_capture(mode);
  __atomic_store_n(&code->tried, true, __ATOMIC_RELEASE);
  pthread_mutex_unlock(&loading);
}

static const struct device_code *code_of(int device) {
  if (!__atomic_load_n(&devices[device].tried, __ATOMIC_ACQUIRE)) load(&devices[device]);
  return devices[device].page ? &devices[device] : NULL;
}

static void launch(CUfunction function, unsigned blocks, unsigned rows, unsigned threads, CUstream stream, void **parameters) {
  if (DRIVER(cuLaunchKernel, function, blocks, rows, 1, threads, 1, 1, 0, stream, parameters, NULL) != CU_OK) check_failed();
}

EXPORT void firstfault_scan(int device, CUstream stream, struct scans *scans) {
  bool entered = (unsigned)device < FF_DEVICES && device_enter(device);
  const struct device_code *code = (unsigned)device < FF_DEVICES ? code_of(device) : NULL;
  uint64_t largest = 0;
  for (uint32_t i = 0; i < scans->count; i++) largest = scans->each[i].size > largest ? scans->each[i].size : largest;
  uint64_t blocks = largest / (scans->dimensions ? 1 : 16) / (LOADS * SCAN_THREADS) + 1;
  if (code) launch(code->scan, blocks < SCAN_BLOCKS ? (unsigned)blocks : SCAN_BLOCKS, scans->count, SCAN_THREADS, stream,
                   (void *[]){(void *)&code->page, scans});
  else check_failed();
  device_leave(entered);
}

EXPORT bool firstfault_is_capturing(CUstream stream) { return stream && stream_capture_state(stream) == CAPTURING; }

static void launch_margins(CUstream stream, struct launch_check *check, bool verifies) {
  int device;
  bool is_primary = DRIVER(cuCtxGetDevice, &device) == CU_OK && (unsigned)device < FF_DEVICES &&
                    primary(device) == driver_current_context();
  const struct device_code *code = is_primary ? code_of(device) : NULL;
  if (!code) return check_failed();
  CUdeviceptr report = verifies ? code->page + offsetof(struct check_page, damage) : 0;
  CUdeviceptr alarm = code->page + offsetof(struct check_page, memory_alarm);
  launch(code->margins, check->margin_count, 1, MARGIN_THREADS, stream, (void *[]){&report, &alarm, &check->site, check->margins});
}

void margins_paint(CUstream stream, struct launch_check *check) { launch_margins(stream, check, false); }
void margins_verify(CUstream stream, struct launch_check *check) { launch_margins(stream, check, true); }
