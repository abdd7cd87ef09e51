/* Sorts kernels by name. The result steers where marks go and how candidates are ranked; it never rules one out. */
#include <string.h>

#include "kernels.h"

/* Vendor libraries, whose names may hold an indexing word by chance ("AllGather", "implicit_gemm_indexed"). */
static const char *const vendor[] = {
    "cublas", "cudnn", "cufft", "cusolver", "nvjet", "xmma", "ampere_", "turing_",
    "volta_", "maxwell_", "gemv2", "gemvx", "gemvNSP", "gemmk1", "gemmSN", "gemm_largek", "splitKreduce",
    "nchwToNhwc", "nhwcToNchw", "RNNcell", "RNN_blockPersist", "LSTM_elementWise", "GRU_elementWise",
    "pytorch_flash", "fmha_", "at_cuda_detail", "elementwise_kernel_with_index", NULL};

/* As seldom at fault, but they communicate, or the word also appears in kernels that users write. */
static const char *const open_vendor[] = {"nccl", "cutlass", "curand", "_ZN3cub", "_ZN6thrust", "upsample", NULL};

/* Kernels whose addresses or assertions depend on the values in their inputs. */
static const char *const indexing[] = {
    "index", "gather", "scatter", "embedding", "loss", "cross_entropy", "multinomial", "sample", "assert", "take",
    "unpool", "margin", "histogram", "compute_cuda_kernel", "compute_grad_weight", NULL};

/* A framework's own elementwise, reduction and normalisation kernels. */
static const char *const framework[] = {"_ZN2at6native", "_ZN2at4cuda", "softmax_warp_", "cupy_", NULL};

/* cuBLAS's builds of CUTLASS, and FlashAttention. */
static const char *const arithmetic[] = {
    "cutlass_7", "cutlass_8", "cutlass3x_", "flash_fwd", "flash_bwd", "FlashAttnFwd", "FlashAttnBwd", NULL};

static const char *const inductor[] = {
    "triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_", "triton_spl_", NULL};

static bool mentions(const char *name, const char *const *words) {
  for (; *words; words++)
    if (strcasestr(name, *words)) return true;
  return false;
}

enum ff_risk kernel_risk(const char *name) {
  if (mentions(name, vendor) || mentions(name, open_vendor)) return FF_RISK_PLAIN;
  if (mentions(name, indexing)) return FF_RISK_INDEXING;
  return mentions(name, framework) ? FF_RISK_PLAIN : FF_RISK_CUSTOM;
}

bool kernel_is_generated(const char *name) { return mentions(name, inductor); }

bool kernel_may_wait(const char *name) {
  return !mentions(name, vendor) && !mentions(name, framework) && !mentions(name, arithmetic) && !kernel_is_generated(name);
}
