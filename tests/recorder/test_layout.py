"""recorder/proxy/format.h and its Python twins describe the same bytes."""

import re
import struct
import subprocess
from collections import defaultdict

import pytest
from recorder.harness import ROOT
from standin.build import COMPILER

from firstfault.recording import layout
from firstfault.recording.facts import PENDING, Condition, Flag, Kind, Memory, Record, Risk
from firstfault.recording.journal import Act, Allocator

HEADER_FILE = ROOT / "recorder/proxy/format.h"
SOURCE = re.sub(r"/\*.*?\*/", "", HEADER_FILE.read_text(), flags=re.DOTALL)
LETTERS = {"uint16_t": "H", "int16_t": "h", "uint32_t": "I", "int32_t": "i", "uint64_t": "Q", "int64_t": "q"}


def declared_fields():
    """Each structure's fields, as their type and name."""
    fields = defaultdict(list)
    for name, body in re.findall(r"^struct ff_(\w+) \{(.*?)^\};", SOURCE, flags=re.DOTALL | re.MULTILINE):
        for kind, names in re.findall(r"(struct \w+|\w+_t|char) ([^;]+);", body):
            fields[name] += [(kind, each.strip().partition("[")[0]) for each in names.split(",")]
    return dict(fields)


FIELDS = declared_fields()
ENUMS = {name: re.findall(r"FF_\w+", body) for name, body in re.findall(r"enum ff_(\w+) \{(.*?)\}", SOURCE, re.DOTALL)}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """What the compiler makes of every constant, size and offset."""
    values = {name: name for name in re.findall(r"FF_\w+", SOURCE)}
    for name, fields in FIELDS.items():
        values[name] = f"sizeof(struct ff_{name})"
        for _, field in fields:
            values[f"{name}.{field}"] = f"offsetof(struct ff_{name}, {field})"
            values[f"{name}.{field}.size"] = f"sizeof ((struct ff_{name} *)0)->{field}"
    lines = "".join(f'printf("{name} %lld\\n", (long long)({value}));\n' for name, value in values.items())
    text = f'#include <stddef.h>\n#include <stdio.h>\n#include "{HEADER_FILE}"\nint main(void) {{ {lines} }}'
    program = tmp_path_factory.mktemp("layout") / "print"
    subprocess.run([COMPILER, "-std=c11", "-x", "c", "-", "-o", program], input=text, text=True, check=True)
    return {name: int(value) for name, value in map(str.split, subprocess.getoutput(str(program)).splitlines())}


def python_fields(structure):
    """The offset and letter of each value that a `Struct` gives."""
    so_far = "<"
    for count, letter in re.findall(r"(\d*)(\w)", structure.format):
        for code in [count + letter] if letter == "s" else letter * int(count or 1):
            yield struct.calcsize(so_far), code
            so_far += code


def c_fields(compiled, name, fields):
    for kind, field in fields:
        start, size = compiled[f"{name}.{field}"], compiled[f"{name}.{field}.size"]
        code = LETTERS.get(kind, f"{size}s")
        yield from ((at, code) for at in range(start, start + size, struct.calcsize(f"<{code}")))


@pytest.mark.parametrize("name", sorted(FIELDS.keys() - {"header", "shared"}))
def test_a_structure(compiled, name):
    twin = getattr(layout, name.upper())
    assert list(python_fields(twin)) == list(c_fields(compiled, name, FIELDS[name]))
    assert twin.size == compiled[name]


def test_the_header(compiled):
    plain = FIELDS["header"][: len(layout.Header._fields)]
    assert list(python_fields(layout.HEADER)) == list(c_fields(compiled, "header", plain))
    assert layout.Header._fields == tuple(field for _, field in plain)
    counts = FIELDS["header"][-len(layout.JournalCounts._fields) :]
    assert layout.JournalCounts._fields == tuple(field for _, field in counts)
    assert compiled["header.journal_end"] == layout.JOURNAL_COUNTS_AT
    for _, field in FIELDS["header"][len(plain) : -len(counts)]:
        assert getattr(layout, f"{field.upper()}_AT") == compiled[f"header.{field}"]
    assert compiled["header"] == layout.HEADER_SIZE


def test_a_records_fields_have_their_names():
    assert Record._fields == tuple(field for _, field in FIELDS["record"])


def test_the_shared_memory(compiled):
    parts = [field for _, field in FIELDS["shared"] if field != "header_space"]
    assert [getattr(layout, f"{part.upper()}_AT") for part in parts] == [compiled[f"shared.{part}"] for part in parts]
    assert compiled["shared"] == layout.SHARED_SIZE
    for name in ("VERSION", "RECORDS", "STREAMS", "SLOTS", "ALLOCATIONS", "NAMES_SIZE", "DETAILS_SIZE", "DEVICES"):
        assert getattr(layout, name) == compiled[f"FF_{name}"]
    for name in ("JOURNAL", "KEPT", "OUTLIVED"):
        assert getattr(layout, f"{name}_ENTRIES") == compiled[f"FF_{name}"]
    assert (compiled["FF_ERRORS"], compiled["FF_PENDING"]) == (layout.ERRORS, PENDING)


@pytest.mark.parametrize(
    ("name", "twin"), [(twin.__name__.lower(), twin) for twin in (Condition, Kind, Flag, Risk, Memory, Act, Allocator)]
)
def test_an_enumeration(compiled, name, twin):
    in_c = {re.sub(r"^FF_(RISK_|BY_)?|_MEMORY$", "", constant): compiled[constant] for constant in ENUMS[name]}
    assert in_c == {member.name: member.value for member in twin}


def test_the_plain_constants(compiled):
    for constant in ENUMS["entry_type"]:
        assert getattr(layout, f"{constant.split('_')[1]}_ENTRY") == compiled[constant]
    for constant in ENUMS["operand"]:
        assert getattr(layout, f"{constant.split('_')[2].replace('NONE', 'NO')}_OPERAND") == compiled[constant]
    for constant in ENUMS["stream_flag"]:
        assert getattr(layout, f"{constant.split('_')[2]}_STREAM") == compiled[constant]
