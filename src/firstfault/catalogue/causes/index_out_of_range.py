"""An index points outside the tensor that it selects from."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, sign

CAUSE = Cause(
    traits=Trait.ASSERTED,
    element="index",
    meaning="""\
An embedding look-up, gather, scatter or indexing operation got an index that is negative or not below the size of
its dimension. The usual reasons are a tokenizer with more tokens than the embedding has rows, a sequence longer
than the position table, and a padding value such as -1 or -100 used as an index.

On a GPU the kernel asserts long after the call that launched it has returned. The exception comes from whichever
call is next, often cuBLAS or cuDNN, and the assertion's text may be printed after the traceback.""",
    confirm="""\
Run the job under `firstfault run`, which names the launching line and reads the bad index back from GPU memory. To
check a data set without a GPU, run `firstfault check-data --limit COLUMN=SIZE FILE`. On the CPU, PyTorch raises an
`IndexError` at the right line.""",
    fix="""\
- After adding tokens, resize the embedding to the tokenizer's length.
- Truncate sequences to the model's maximum length.
- Mask or clamp padding values before you gather with them.
- After filtering a data set, rebuild every index and vocabulary that was derived from it.""",
    advice=(
        "Compare the largest and smallest index with the size of the table or dimension that it selects from.",
        "If tokens were added to the tokenizer, resize the embedding (resize_token_embeddings); if sequences are "
        "longer than the position table, truncate them (max_length).",
        "To check a data set without a GPU: firstfault check-data --limit COLUMN=SIZE FILE",
    ),
    leads_to=("device-assert", "illegal-memory-access"),
    clues=r"embedding|\bgather|scatter|index_select|\bwte\b|\bwpe\b|bert|position_ids",
    signatures=(
        *sign(
            "PyTorch, aten/src/ATen/native/TensorAdvancedIndexing.cpp",
            "index out of range in self",
            "index out of range: Tried to access index",
            says="An embedding look-up or index_select got an index outside its table.",
        ),
        *sign(
            "PyTorch, aten/src/ATen/native/cpu/ScatterGatherKernel.cpp",
            "is out of bounds for dimension",
            pattern=r"RuntimeError: index (?P<value>-?\d+) is out of bounds for dimension \d+ with size (?P<high>\d+)",
            says="Index {value} is outside a dimension of size {high}.",
        ).also(
            "TensorFlow, core/kernels/segment_reduction_ops_impl.h",
            "is out of range [0",
            pattern=r"\] = (?P<value>-?\d+) is out of range \[(?P<low>0), (?P<high>\d+)\)",
        ),
        *sign(
            "TensorFlow, core/kernels/gather_op.cc",
            "is not in [",
            pattern=r"indices\[[\d, ]*\] = (?P<value>-?\d+) is not in \[(?P<low>0), (?P<high>\d+)\)",
            says="Index {value} is outside a table of {high} rows.",
        ),
        *sign(
            "TensorFlow, core/kernels/gather_nd_op.h",
            "does not index into",
            says="A gather or scatter got an index out of range.",
        ),
        *sign(
            "ONNX Runtime, core/providers/cpu/tensor/gather.cc",
            "indices element out of data bounds",
            says="A gather got an index out of range.",
        ),
        *sign(
            "Paddle, phi/kernels/cpu/embedding_kernel.cc",
            "(fluid.layers.embedding) expected",
            "Id should smaller than",
            "The index is out of bounds",
            says="A look-up got an id outside its table.",
        ).also(
            "MXNet, operator/tensor/indexing_op", "input contains data out of bound", "contains indices out of bound"
        ),
        *hint(
            "Transformers, tokenization_utils_base.py",
            "Token indices sequence length is longer than the specified maximum",
            says="A sequence is longer than the model's position table.",
        ),
        *hint(
            "Transformers, tokenization_utils_base.py",
            "make sure the associated word embeddings are fine-tuned",
            says="Tokens were added to the vocabulary, and the embedding may not have been resized.",
        ),
        *sign(
            "HugeCTR, embeddings",
            "exceeds max_vocabulary_size_per_gpu",
            suspects="data-layout-mismatch",
            says="The data holds more ids than the embedding table has room for.",
        ),
        *sign(
            "PyTorch and PyTorch Geometric, checks on the host",
            "INDICES element is out of DATA bounds",
            "which is not in the valid range",
            "point to valid indices in the interval",
            pattern="indices|index",
            says="An index lies outside its table.",
        ),
    ),
)
