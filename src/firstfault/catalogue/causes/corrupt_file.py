"""A file is cut short or damaged."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import sign

CAUSE = Cause(
    traits=Trait.VARIED,
    meaning="""\
A checkpoint, a shard or a cache entry does not hold what its format requires. Its download or its write was cut
short, or it is a Git LFS pointer or an error page under the file's name.""",
    confirm="""\
Compare its size and checksum with the original's, and look at its first bytes.""",
    fix="""\
Delete it and fetch or build it again, or resume from an earlier checkpoint. Write files under a temporary name, and
rename them when they are complete.""",
    advice=(
        "Compare the file's size and checksum with the original's: a truncated copy fails the same way each time.",
    ),
    settle="ls -l FILE; head -c 200 FILE | xxd",
    signatures=(
        *sign(
            "llama.cpp, llama-model-loader.cpp and gguf.cpp",
            "data is not within the file bounds",
            "invalid magic characters",
            says="The model file is cut short, or is no GGUF file.",
            remedy="Download the truncated or corrupt file again, and compare its checksum.",
        ),
        *sign(
            "PyTorch, _weights_only_unpickler.py",
            "error: Unsupported operand",
            pattern=r"operand (?:118|60|123|10|0)\b",
            says="The checkpoint is no pickle, but text or zeros.",
            remedy="The file is probably a Git LFS pointer or an error page: run git lfs pull, or download it again.",
        ),
    ),
)
