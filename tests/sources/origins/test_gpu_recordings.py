"""Recordings of tests/gpu/bugs from an H200. Each program's own text says what the report must."""

import shutil
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from gpu.suite.bugs import BUGS, bugs_in

import firstfault
from firstfault.recording.facts import Condition, Kind, Work
from firstfault.recording.reader import read_recording
from firstfault.recording.watcher_notes import Notes
from firstfault.sources.launches.narrowing import Narrower
from firstfault.sources.launches.pointers import words_of
from firstfault.sources.origins import claims
from firstfault.sources.origins.inquiry import Inquiry
from firstfault.sources.origins.inspector import WILD, Answers, Inspector
from firstfault.sources.origins.investigation import investigate
from firstfault.sources.origins.trail import likelier_integer
from firstfault.sources.origins.xids import GpuFault

HERE = Path(__file__).parent / "h200"
NAMES = sorted(folder.name for folder in HERE.iterdir())
WANTED = {Path(bug.path).stem: bug for bug in bugs_in(BUGS)}


def finding(name):
    return firstfault.explain(HERE / name).findings[0]


@pytest.mark.parametrize("name", NAMES)
def test_the_mechanism_and_the_root_line(name):
    found, wanted = finding(name), WANTED[name]
    assert (found.cause, found.mechanism) == (wanted.cause, wanted.why.mechanism)
    assert not any("left out" in note for note in found.notes)
    if wanted.why.roots:
        assert any("# ROOT" in step.site.source for step in found.origin[: 1 if found.mechanism else 2])


@pytest.mark.parametrize("name", NAMES)
def test_without_memory_and_xids_a_mechanism_is_lost_and_never_changed(name, tmp_path):
    folder = shutil.copytree(HERE / name, tmp_path / name, ignore=shutil.ignore_patterns("*.ffpart"))
    assert firstfault.explain(folder).findings[0].mechanism in (None, WANTED[name].why.mechanism)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("high_kv_slot_wraps", "1.9 GiB before `pool`"),
        ("odd_offset_in_flat_parameters", "a multiple of 8, but not of 16"),
        ("shared_counts_sized_in_elements", "8,192 bytes of dynamic shared memory"),
        ("triton_sentinel_with_empty_output", "the value 1073741824 in `table` leads from `cache`"),
    ],
)
def test_the_why_relates_the_fault_to_a_tensor(name, words):
    assert words in finding(name).why


def test_no_index_is_guessed_from_bytes_in_a_pool_that_cannot_be_seen_into():
    """The kernel's output lies where 0, 1, 2 was once copied. As an int64 that leads to the same page."""
    found = finding("pallas_page_table_sentinel")
    assert "value" not in found.why and "# ROOT" in found.origin[0].site.source


@pytest.mark.parametrize(
    ("table", "wanted"),
    [
        (np.array([0, 1, 2**31 - 1, 2**31 - 1], np.int32), ("int32", 2**31 - 1)),
        (np.array([0, 1, 2**36], np.int64), ("int64", 2**36)),
        (np.array([0, 1, 5_000_000_000], np.int64), ("int64", 5_000_000_000)),
    ],
)
def test_two_small_integers_are_not_taken_for_the_wild_one(table, wanted):
    wide = next(int(each) for each in table.view(np.int64) if each >= WILD)
    narrow = next((int(each) for each in table.view(np.int32) if each >= WILD), None)
    assert likelier_integer(wide, narrow) == wanted


def test_advice_follows_the_mechanism():
    found = finding("no_record_stream_for_labels")
    assert "record_stream" in " ".join(found.advice)
    assert "renumber" not in " ".join(found.advice)
    assert found.values[0].reading.startswith("As float32")


def test_a_value_that_won_a_race_is_shown():
    found = finding("next_batch_overwrites_labels")
    assert [value.value for value in found.values] == [87]
    assert not any("No value" in note for note in found.notes)


class Case:
    """A recording, to be investigated with other memory, another address or another history."""

    def __init__(self, name):
        self.recording = read_recording(str(next((HERE / name).glob("*.ffrec"))))
        self.suspect = Narrower(self.recording, self.recording.fault.code).narrow(()).suspects[0]
        self.arguments, self.contents = words_of(self.suspect.work.data), {}

    def read(self, address, size):
        start = next((at for at, data in self.contents.items() if 0 <= address - at < data.nbytes), None)
        return (b"" if start is None else self.contents[start].tobytes()[address - start :][:size]).ljust(size, b"\0")

    def why(self, *fault, **changes):
        recording, inspector = replace(self.recording, **changes), Inspector(Answers(), self)
        return investigate(Inquiry(recording, self.suspect, inspector, GpuFault(*fault), is_exact=True))


def test_left_over_floats_are_blamed_only_if_one_of_them_leads_to_the_address():
    case = Case("triton_reads_empty_table")
    cache, table = case.arguments[:2]
    case.contents[table] = floats = np.random.default_rng(0).uniform(0.1, 1, 64).astype(np.float32).view(np.int32)
    hit = cache + int(floats.min()) * 512 // 4096 * 4096
    assert case.why(hit).mechanism == "never-written"
    assert case.why(hit + (5 << 20)).mechanism is None
    assert case.why(hit, conditions=Condition.LOST_LAUNCHES).mechanism is None


def test_a_collective_or_a_table_of_addresses_may_have_filled_a_tensor():
    def mechanism(kernel=None, is_listed=False):
        case = Case("triton_reads_empty_table")
        (cache, table), decoder = case.arguments[:2], case.recording.decoder
        case.contents = {table: np.array([0x3F800000], np.int32), cache: np.array([table * is_listed])}
        *earlier, fault = (each for each in case.recording.records if each.sequence <= case.suspect.record.sequence)
        last = [each for each in earlier if each.is_work][-1]
        work, payload = decoder.work, decoder.payload
        other = replace(work(last), name=kernel) if kernel else Work(Kind.COPY, data=struct.pack("3Q", cache, 8, 8))
        decoder.work = lambda record: other if record.sequence == last.sequence else work(record)
        decoder.payload = lambda record: other.data if record.sequence == last.sequence else payload(record)
        changed = last._replace(kind=other.kind, subject=1)
        records = tuple(changed if each == last else each for each in (*earlier, fault))
        return case.why(cache + 0x3F800000 * 512, records=records).mechanism

    assert (mechanism("gemm"), mechanism("ncclDevKernel_Broadcast")) == ("never-written", None)
    assert (mechanism(), mechanism(is_listed=True)) == ("never-written", None)


def test_garbage_is_followed_back_through_a_scan():
    case = Case("expert_counters_not_zeroed")
    counts = np.array([3, 0x3C7C7EDA, *[3] * 62], np.int32)
    (_, starts, ranks, order), sums = case.arguments[:4], np.cumsum(counts)
    case.contents = {ranks - 512: counts, starts - 512: sums, starts: sums - counts}
    assert case.why(order + 4 * int(sums[5])).mechanism == "never-written"


def test_a_placeholder_shows_a_lost_race_only_while_it_is_there_and_every_index_is_bad():
    def mechanism(element, bad):
        case = Case("event_recorded_too_early")
        readings = case.recording.notes.readings
        reading = readings[case.suspect.key]
        readings[case.suspect.key] = replace(reading, value=replace(reading.value, count=bad))
        case.read = lambda address, size: np.full(size // 8, element).tobytes()
        return case.why().mechanism

    assert (mechanism(0, bad=64), mechanism(0, bad=1), mechanism(3, bad=64)) == ("stream-race", None, None)


def test_a_wild_index_is_not_too_little_shared_memory():
    case = Case("one_shared_array_counted_of_three")
    assert case.why(None, "", True).mechanism == "shared-memory"
    case.contents[case.arguments[0]] = np.array([5, 1 << 24], np.int32)
    assert case.why(None, "", True).mechanism is None


def test_a_wild_index_into_a_large_tensor_is_no_wrapped_offset():
    case = Case("high_kv_slot_wraps")
    hit = case.arguments[0] - 2_000_000_000 // 4096 * 4096
    assert case.why(hit).mechanism == "offset-overflow"
    case.contents[case.arguments[1]] = np.array([-250_000_000], np.int32)
    assert case.why(hit).mechanism is None


def test_a_low_number_is_a_host_pointer_once_the_address_is_there():
    case, heap = Case("one_shared_array_counted_of_three"), ((0x2000_0000, 0x3000_0000),)
    work = case.suspect.work
    data = (0x2BD8_9B40).to_bytes(8, "little") + work.data[8:]
    decoder = case.recording.decoder
    decoder.work = lambda record, real=decoder.work: (
        replace(work, data=data) if record == case.suspect.record else real(record)
    )
    assert "not pinned, and argument 0" in case.why(0x2BD8_9000, notes=Notes({"host_memory": heap})).sentence
    assert "not pinned" not in case.why(0x7000_0000_0000, notes=Notes({"host_memory": heap})).sentence


def test_a_failure_in_the_analysis_costs_only_the_why(monkeypatch):
    monkeypatch.setattr(claims, "investigate", None)
    found = finding("overrun_into_page_table")
    assert (found.cause, found.mechanism) == ("illegal-memory-access", None)
    assert any("origins is left out" in note for note in found.notes)
