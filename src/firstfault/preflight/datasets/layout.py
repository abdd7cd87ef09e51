"""The `--layout` of a raw record, and the presets."""

import re
from collections import Counter

import numpy as np

from firstfault.core.errors import FirstfaultError
from firstfault.preflight.datasets.readers.elements import BFLOAT16, Element
from firstfault.preflight.datasets.readers.records import LARGEST_RECORD, Record, Slot
from firstfault.preflight.datasets.rules import Rule

_CODES = ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
_TYPES = {name: code for code in _CODES for name in (code, np.dtype(code).name)}
_ENTRY = re.compile(r"(?P<name>[^:]+?)\s*:\s*(?P<order>[<>]?)(?P<type>\w+)(\s*\*\s*(?P<count>[0-9]{1,12}))?")


PRESET = "mlperf-dlrm"
# MLPerf Training's DLRM-DCNv2 on multi-hot Criteo, as (table size, ids per sample). The figures are those of
# recommendation_v2/torchrec_dlrm/README.MD in mlcommons/training, and of samples/dlrm/train.py in
# NVIDIA-Merlin/HugeCTR, whose preprocessing/convert_to_raw.py gives the order of the record.
DLRM_TABLES = (
    *((40_000_000, 3), (39_060, 2), (17_295, 1), (7_424, 2), (20_265, 6), (3, 1), (7_122, 1), (1_543, 1), (63, 1)),
    *((40_000_000, 7), (3_067_956, 3), (405_282, 8), (10, 1), (2_209, 6), (11_938, 9), (155, 5), (4, 1), (976, 1)),
    *((14, 1), (40_000_000, 12), (40_000_000, 100), (40_000_000, 27), (590_152, 10), (12_973, 3), (108, 1), (36, 1)),
)
PRESET_LAYOUT = "label:i4,dense:f4*13," + ",".join(f"c{n}:i4*{ids}" for n, (_, ids) in enumerate(DLRM_TABLES))


def preset_rules(*, raw: bool) -> list[Rule]:
    """A file that describes itself has its own names for the tables' columns, so they are taken in order."""
    origin, sizes = f"the {PRESET} preset", tuple(size for size, _ in DLRM_TABLES)
    labels = [Rule("limit", name, (2,), origin) for name in ("label", "*labels")]
    if not raw:
        return [*labels, Rule("limit", None, sizes, origin)]
    return [*labels, *(Rule("limit", f"c{index}", (size,), origin) for index, size in enumerate(sizes))]


def parse_layout(text: str) -> Record:
    """`label:i4,dense:f4*13` as a record with no padding."""
    record = Record.packed(*(_parse_slot(entry.strip()) for entry in text.strip().rstrip(",").split(",")))
    [(name, count)] = Counter(field.name for field in record.fields).most_common(1)
    if count > 1:
        raise FirstfaultError(f"--layout names {name} twice")
    if record.size > LARGEST_RECORD:
        raise FirstfaultError(f"--layout describes a record of {record.size:,} bytes; the most is {LARGEST_RECORD:,}")
    return record


def _parse_slot(entry: str) -> Slot:
    match = _ENTRY.fullmatch(entry)
    if not match or (count := int(match["count"] or 1)) < 1:
        raise FirstfaultError(f"--layout: {entry!r} is not NAME:TYPE or NAME:TYPE*COUNT, such as dense:f4*13")
    name = match["type"].lower()
    if name in ("bf16", "bfloat16") and match["order"] != ">":
        element = BFLOAT16
    elif name in _TYPES:
        element = Element.of((match["order"] or "<") + _TYPES[name])
    else:
        raise FirstfaultError(f"--layout: {entry!r} has an unknown type; sizes are in bytes: {', '.join(_CODES)}, bf16")
    return Slot(match["name"], element, (count,) if count > 1 else ())
