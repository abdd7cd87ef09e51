"""What may be said of each kind of result."""

from dataclasses import replace

import pytest

from firstfault.core.assertion import DeviceAssertion
from firstfault.core.report import Evidence, Finding, Launch
from firstfault.replay.conclusion import conclude
from firstfault.replay.running import Run
from firstfault.replay.sanitizer import first_access
from firstfault.sources.replay.manifest import Manifest, Piece, SavedLaunch

FIRST, SECOND = (SavedLaunch("candidate", Launch("kernel", number=number), keeps_inputs=True) for number in (1, 2))
MEMCHECK = """\
========= COMPUTE-SANITIZER
========= Invalid __global__ read of size 8 bytes
=========     at void pick<long>(const T1 *, int)+0xb0 in my kernels.cu:12
=========     by thread (64,0,0) in block (5,0,1)
=========     Access at 0x9200 is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x9000 of size 512 bytes
========= 
========= ERROR SUMMARY: 64 errors
"""  # noqa: W291


def manifest(*launches, error=700):
    return Manifest(1, error, launches, (), (), gpu="GPU-0")


def ran(error, gpu=0, **more):
    return Run(gpu=gpu, uuid=f"GPU-{gpu}", error=error, name=str(error), **more)


def test_a_card_that_runs_clean_is_not_proof_against_the_other():
    (finding,) = conclude(manifest(FIRST), [{0: ran(700)}, {0: ran(0, gpu=1)}], None).findings
    assert finding.cause == "illegal-memory-access" and "fits a race as well as a bad card" in finding.notes[0]


def test_several_that_fault_settle_nothing():
    (finding,) = conclude(manifest(FIRST, SECOND), [{0: ran(700), 1: ran(700)}], None).findings
    assert (finding.confidence, len(finding.launches)) == ("likely", 2) and "not settled" in finding.summary


def test_a_candidate_that_was_not_run_is_not_cleared():
    (finding,) = conclude(manifest(FIRST, replace(SECOND, obstacle="a copy")), [{0: ran(700)}], None).findings
    assert finding.confidence == "likely"


@pytest.mark.parametrize(
    ("culprit", "changed", "left_out", "confidence"),
    [
        (1, (8,), (), "likely"),
        (1, None, (), "likely"),  # Under the sanitizer, nothing is read back.
        (1, (), (), "confirmed"),
        (1, (16,), (), "confirmed"),
        (0, (8,), (), "confirmed"),
        (0, (), ("1 GiB was not saved.",), "likely"),
    ],
)
def test_a_clean_candidate_is_cleared_only_if_it_was_whole_and_left_the_culprits_inputs(
    culprit, changed, left_out, confidence
):
    launches = [replace(each, pieces=(8,)) for each in (FIRST, SECOND)]
    launches[1 - culprit] = replace(launches[1 - culprit], pieces=(8, 16), left_out=left_out)
    saved = Manifest(1, 700, tuple(launches), (Piece(8, 8, ""), Piece(16, 8, "")), (), gpu="GPU-0")
    passes = [{culprit: ran(700, gpu), 1 - culprit: ran(0, gpu, changed=changed)} for gpu in (0, 1)]
    (finding,) = conclude(saved, passes, None).findings
    assert finding.confidence == confidence
    assert any("the fault is in the kernel" in note for note in finding.notes) == (confidence == "confirmed")


def test_another_assertion_is_another_fault():
    printed = Evidence("stderr.log", 1, "a.cu:1: f: block: [0,0,0], thread: [0,0,0] Assertion `i < `n`` failed.")
    original = Finding("device-assert", "confirmed", "", evidence=(printed,))
    for condition, result in (("i < n", "same-fault"), ("p >= 0", "other-fault")):
        assertion = DeviceAssertion("a.cu", 1, "f", condition, 1, printed, "device-assert")
        report = conclude(manifest(FIRST, error=710), [{0: ran(710, assertions=(assertion,))}], original)
        assert report.replays[0].result == result


def test_a_wild_address_may_miss_the_jobs_window_on_local_memory():
    pairs = ((717, 700), (700, 717), (716, 700))
    results = [conclude(manifest(FIRST, error=job), [{0: ran(now)}], None).replays[0].result for job, now in pairs]
    assert results == ["same-fault", "other-fault", "other-fault"]


def test_the_origins_fault_alone_is_no_verdict():
    report = conclude(manifest(FIRST, replace(SECOND, role="origin")), [{0: ran(0, gpu=1), 1: ran(700, gpu=1)}], None)
    assert "may be a race, or the hardware" in report.warnings[0].summary
    assert report.outcome == "unknown" and "was not tried" in report.warnings[0].notes[0]


def test_the_sanitizers_address_is_given_as_the_jobs():
    access = first_access(MEMCHECK, [(0x1000, 64, 0x5000), (0x2000, 512, 0x9000)])
    assert (access.site.file, access.site.line, access.thread, access.block) == (
        "my kernels.cu",
        12,
        (64, 0, 0),
        (5, 0, 1),
    )
    assert (access.address, access.place) == ("0x2200", "out of bounds: byte 512 of a tensor of 512 bytes at 0x2000")
    (finding,) = conclude(manifest(FIRST), [{0: ran(719, access=access)}], None).findings
    assert "my kernels.cu:12, by thread (64, 0, 0)" in finding.evidence[0].text
    assert first_access("========= ERROR SUMMARY: 0 errors\n", []) is None
