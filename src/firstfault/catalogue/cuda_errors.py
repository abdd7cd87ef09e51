"""What each CUDA runtime and driver error means. The two share their numbers since CUDA 10.1."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from firstfault.catalogue.cuda_codes import CODES
from firstfault.catalogue.signature import Role, Signature

_SOURCE = "CUDA, cuda.h and driver_types.h"

# After these the context is dead, and every later call in the process returns the same error.
_STICKY = frozenset({214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})

_CAUSES: tuple[tuple[str, Role, tuple[int, ...]], ...] = (
    ("illegal-memory-access", "proof", (700, 716, 717)),
    ("illegal-memory-access", "sign", (714, 718)),
    ("device-assert", "proof", (710,)),
    ("invalid-launch", "sign", (9, 52, 65, 69, 701, 720, 912)),
    ("graph-capture-violation", "sign", (900, 901, 902, 903, 904, 905, 906, 907, 908)),
    ("kernel-hang", "sign", (702,)),
    ("gpu-out-of-memory", "sign", (2,)),
    ("invalid-handle", "sign", (709,)),
    ("arch-mismatch", "sign", (98, 200, 209, 218, 300)),
    ("driver-mismatch", "sign", (34, 35, 36, 102, 221, 222, 802, 803, 804)),
    ("duplicate-gpu", "sign", (101,)),
    ("p2p-broken", "sign", (217, 711)),
    ("hardware-fault", "proof", (214, 220)),
    ("hardware-fault", "sign", (226,)),
)

HARDWARE = frozenset(code for cause, _, codes in _CAUSES if cause == "hardware-fault" for code in codes)

_SUSPECTS = {
    1: "invalid-launch wrong-device illegal-memory-access driver-mismatch arch-mismatch",
    2: "memory-growth",
    3: "fork-after-init driver-mismatch hardware-fault",
    4: "native-crash python-exception fork-after-init",
    13: "arch-mismatch library-mismatch",
    17: "wrong-device illegal-memory-access",
    46: "duplicate-gpu gpu-out-of-memory fork-after-init hardware-fault",
    100: "driver-mismatch duplicate-gpu hardware-fault",
    201: "wrong-device fork-after-init invalid-handle",
    205: "p2p-broken gpu-out-of-memory driver-mismatch",
    216: "duplicate-gpu",
    222: "arch-mismatch",
    226: "illegal-memory-access rank-died",
    301: "build-toolchain shared-filesystem library-mismatch",
    302: "library-mismatch driver-mismatch",
    303: "library-mismatch driver-mismatch",
    304: "driver-mismatch memlock-limit host-out-of-memory",
    400: "wrong-device invalid-handle arch-mismatch fork-after-init",
    401: "driver-mismatch library-mismatch graph-capture-violation invalid-handle",
    500: "arch-mismatch driver-mismatch library-mismatch",
    700: "index-out-of-range wrong-device",
    702: "hardware-fault",
    709: "wrong-device fork-after-init",
    710: "index-out-of-range label-out-of-range invalid-value",
    715: "illegal-memory-access arch-mismatch hardware-fault device-assert",
    719: "illegal-memory-access hardware-fault index-out-of-range kernel-hang",
    721: "illegal-memory-access",
    800: "driver-mismatch permission-denied graph-capture-violation",
    801: "driver-mismatch p2p-broken arch-mismatch",
    810: "preempted",
    911: "network-fabric hardware-fault",
    999: "driver-mismatch hardware-fault fork-after-init illegal-memory-access",
}
_ANY_ERROR = ("illegal-memory-access", "driver-mismatch", "gpu-out-of-memory")

# Routine answers to a query, which libraries log and ignore.
_ROUTINE = frozenset({5, 6, 7, 8, 600, 704, 705, 712, 713})

# Texts that other programs print too count only on a line that speaks of the GPU.
_EVERYDAY = frozenset({1, 2, 3, 4, 13, 201, 205, 400, 500, 716, 800, 801, 802, 999})
_ON_GPU = r"cuda|cudnn|cublas|(?-i:\bcu[A-Z])|(?<![a-z])gpu(?![-\d])|nccl|thc|triton|cupy|curesult|\bhip"
_ON_GPU += r"|\.cuh?\b|check failed: error|Error \d+: | at line \d+ in file "
_NOT_CUDA = {
    1: r"nccl warn (?!cuda)|ncclInvalidArgument|nccl error|errno|invalid argument:|invalid arguments",
    2: r"cpu|host memory|killed process|\bif\b",
    999: r"nccl warn (?!cuda)|errno|nvml|UnknownError",
}
_NUMBER = re.compile(
    r"(?:cuda(?: runtime| driver)?[ _]?(?:api)?(?:error|failure)(?:_t)?|curesult(?: error)?)"
    r"(?: code| number| result)?[ :=(\[#]{1,4}(\d{1,3})\b(?![.:]\d)",
    re.IGNORECASE,
)


class CudaError(NamedTuple):
    """One error code."""

    number: int
    name: str
    """The driver's name, or the runtime's for a code that only the runtime has."""
    runtime_name: str
    text: str
    sticky: bool
    cause: str | None
    role: Role


def _error(row: str) -> CudaError:
    code, driver, runtime, text = row.split(" ", 3)
    number = int(code)
    runtime_name = "" if runtime == "-" else f"cudaError{runtime}"
    name = runtime_name if driver == "-" else f"CUDA_ERROR_{driver}"
    otherwise: Role = "harmless" if number in _ROUTINE else "relay"
    cause, role = next((each[:2] for each in _CAUSES if number in each[2]), (None, otherwise))
    return CudaError(number, name, runtime_name, text, number in _STICKY, cause, role)


ERRORS = {error.number: error for error in map(_error, CODES.splitlines())}


def driver_error(number: int) -> CudaError | None:
    """The driver's error with this number, if there is one."""
    error = ERRORS.get(number)
    return error if error and error.name.startswith("CUDA_ERROR_") else None


def _signature(error: CudaError, text: str) -> Signature:
    suspects = tuple(_SUSPECTS.get(error.number, "").split()) or (() if error.cause else _ANY_ERROR)
    says = f'{{runtime}} reported "{error.text}" (error {error.number}).'
    return Signature(text, _SOURCE, error.role, says, cause=error.cause, suspects=suspects, sticky=error.sticky)


def _spellings(error: CudaError) -> Iterator[Signature]:
    for name in dict.fromkeys(filter(None, (error.name, error.runtime_name))):
        # A failed check prints its source, which may compare with a code that did not occur.
        yield _signature(error, name)._replace(pattern=rf"(?<![=!]= )\b{name}\b")
    by_text = _signature(error, error.text.removesuffix(" was encountered").removeprefix("an "))
    if error.number in _EVERYDAY:
        by_text = by_text._replace(pattern=_ON_GPU, unless=_NOT_CUDA.get(error.number, ""))
    yield by_text


def _by_code(line: str) -> Signature | None:
    """The error that a line gives by a rare name or text, or by its number alone."""
    lowered = line.lower()
    for error in _RARE:
        if any(word and word.lower() in lowered for word in (error.text, error.name, error.runtime_name)):
            return _signature(error, error.name)
    found = _NUMBER.search(line)
    if found and int(found[1]) == 0:
        return Signature("cudaSuccess", _SOURCE, "harmless")
    known = ERRORS.get(int(found[1])) if found else None
    return _signature(known, known.name) if known else None


_COMMON = [error for error in ERRORS.values() if error.cause or error.number in _SUSPECTS]
_RARE = [error for error in ERRORS.values() if not error.cause and error.number not in _SUSPECTS]
_UNNAMED = Signature(
    "",
    _SOURCE,
    "relay",
    "A CUDA call failed.",
    pattern=r"(?:error|failure|failed|curesult)(?: code| at| in| result)?\s*[:=(\[]|(?:error|failure) (?:\d|at |in |')"
    r"|_ERROR_[A-Z]",
    unless=r"no error|cudaSuccess\W*$|CUDA_SUCCESS\W*$|(?:errors?|failures?)\W+(?:0|none|false)\b",
    suspects=_ANY_ERROR,
    vague=True,
    refine=_by_code,
)
_OPENINGS = (
    "cuda error",
    "cuda_error",
    "cudaerror",
    "cuda failure",
    "cuda runtime error",
    "cuda driver error",
    "hip error",
)

SIGNATURES = (
    *(signature for error in _COMMON for signature in _spellings(error)),
    *(_UNNAMED._replace(text=text) for text in (*_OPENINGS, "CudaAPIError", "CUresult", "CUDARuntimeError")),
)
