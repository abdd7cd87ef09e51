/* Stream memory operations, of which the recorder makes its marks. */
#include "standin.h"

enum { WAIT_VALUE_32 = 1, WAIT_VALUE_64 = 4 };

static bool is_wait(const CUstreamBatchMemOpParams *item) {
    return item->operation == WAIT_VALUE_32 || item->operation == WAIT_VALUE_64;
}

static bool is_narrow(const CUstreamBatchMemOpParams *item) {
    return item->operation == WAIT_VALUE_32 || item->operation == WRITE_VALUE_32;
}

CUresult mem_op(Op *op, unsigned count, const CUstreamBatchMemOpParams *operations) {
    REQUIRE(count && count < 256 && operations, INVALID_VALUE);
    for (const CUstreamBatchMemOpParams *item = operations; item < operations + count; item++) {
        REQUIRE(is_wait(item) || item->operation == WRITE_VALUE_32 || item->operation == WRITE_VALUE_64, NOT_SUPPORTED);
        /* A real driver refuses the one flag, which asks for no memory barrier. */
        REQUIRE(!item->flags && item->address % (is_narrow(item) ? 4 : 8) == 0, INVALID_VALUE);
    }
    size_t size = count * sizeof *operations;
    *op = (Op){.type = NODE_MEM_OP, .data = duplicate(operations, size), .size = size};
    counters.marks_queued += is_wait(operations) ? 0 : count;
    return OK;
}

CUresult mem_op_run(Context *context, const Op *op) {
    const CUstreamBatchMemOpParams *item = op->data;
    for (size_t left = op->size / sizeof *item; left; left--, item++) {
        bool narrow = is_narrow(item);
        void *place = reach(context, item->address, narrow ? 4 : 8);
        REQUIRE(place, ILLEGAL_ADDRESS);
        if (is_wait(item)) {
            REQUIRE((narrow ? *(volatile uint32_t *)place : *(volatile uint64_t *)place) >= item->value, NOT_READY);
            continue;
        }
        if (narrow) __atomic_store_n((uint32_t *)place, (uint32_t)item->value, __ATOMIC_RELEASE);
        else __atomic_store_n((uint64_t *)place, item->value, __ATOMIC_RELEASE);
        counters.marks_written++;
    }
    return OK;
}

STREAM_API(cuStreamBatchMemOp_v2, 11070, (stream, count, operations, flags), CUstream stream, unsigned count,
           CUstreamBatchMemOpParams *operations, unsigned flags) {
    ENTER(STARTED);
    Op op;
    REQUIRE(!flags, INVALID_VALUE);
    TRY(mem_op(&op, count, operations));
    return submit(stream, op);
}

STREAM_API(cuStreamWriteValue32_v2, 11070, (stream, address, value, flags), CUstream stream, CUdeviceptr address,
           uint32_t value, unsigned flags) {
    ENTER(STARTED);
    CUstreamBatchMemOpParams write = {.operation = WRITE_VALUE_32, .address = address, .value = value, .flags = flags};
    return cuStreamBatchMemOp_v2(stream, 1, &write, 0);
}

STREAM_API(cuStreamWriteValue64_v2, 11070, (stream, address, value, flags), CUstream stream, CUdeviceptr address,
           uint64_t value, unsigned flags) {
    ENTER(STARTED);
    CUstreamBatchMemOpParams write = {.operation = WRITE_VALUE_64, .address = address, .value = value, .flags = flags};
    return cuStreamBatchMemOp_v2(stream, 1, &write, 0);
}

#define WAIT(bits) \
    STREAM_API(cuStreamWaitValue##bits##_v2, 11070, (stream, address, value, flags), CUstream stream, \
               CUdeviceptr address, uint##bits##_t value, unsigned flags) { \
        ENTER(STARTED); \
        CUstreamBatchMemOpParams wait = {.operation = WAIT_VALUE_##bits, .address = address, .value = value, .flags = flags}; \
        return cuStreamBatchMemOp_v2(stream, 1, &wait, 0); \
    }
WAIT(32)
WAIT(64)

/* The first version works only with an option of the kernel module, which is off by default. */
STREAM_API(cuStreamWriteValue32, 8000, (stream, address, value, flags), CUstream stream, CUdeviceptr address,
           uint32_t value, unsigned flags) {
    ENTER(STARTED);
    REQUIRE(setting("STANDIN_OLD_MEM_OPS", 0), NOT_SUPPORTED);
    return cuStreamWriteValue32_v2(stream, address, value, flags);
}
