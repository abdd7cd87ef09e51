"""What the checks can't cover is said, and what they could explain is pointed to them."""

import ctypes
from types import ModuleType

import pytest

import firstfault
from firstfault.agent.checks import allocator, library, start
from firstfault.core.claim import Basis, Failure
from firstfault.core.report import Finding, Value
from firstfault.sources.checks.source import SOURCE
from firstfault.sources.source import Case
from firstfault.verdict.resolver import resolve


def test_a_job_without_pytorch_is_not_called_healthy(bench):
    result = bench.run("add()", FIRSTFAULT_CHECK="nan,memory")
    assert (result.code, result.report["outcome"]) == (0, "unknown")
    assert result.stderr.count("did not cover the whole job") == 2


def test_a_pytorch_that_is_too_old_keeps_its_allocator(monkeypatch):
    replaced, old = [], ModuleType("torch")
    old.__version__ = "2.4.1"
    monkeypatch.setattr(library, "loaded", lambda *_: ctypes.CDLL(None))
    monkeypatch.setattr(allocator, "guard_tensors", lambda *given: replaced.append(given))
    with pytest.raises(allocator.Unsupported, match=r"2\.4\.1 is too old"):
        start._MAKERS["memory"](old, ctypes.CDLL(None), None)
    assert not replaced


def test_an_unknown_check_is_refused_before_the_job_starts(bench):
    result = bench.run("show(1)", FIRSTFAULT_CHECK="nan,leaks")
    assert (result.code, result.stdout) == (2, "")
    assert "--check takes memory and nan, not 'leaks'" in result.stderr
    with pytest.raises(ValueError, match="check takes memory and nan, not 'races'"):
        firstfault.enable(check="races")


def test_a_check_is_refused_once_recording_has_begun_without_it(bench):
    result = bench.run("import firstfault; firstfault.enable(check='nan')")
    assert (result.code, "the check 'nan' can't be made" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("finding", "check"),
    [
        (Finding("invalid-value", "confirmed", "", values=(Value("probs", float("nan")),)), "nan"),
        (Finding("invalid-value", "confirmed", "", values=(Value("target", 2.0),)), None),
        (Finding("illegal-memory-access", "confirmed", ""), "memory"),
        (Finding("illegal-memory-access", "confirmed", "", mechanism="misaligned"), None),
        (Finding("index-out-of-range", "confirmed", "", values=(Value("index", 2**62, reading="1.0"),)), "memory"),
        (Finding("index-out-of-range", "confirmed", "", values=(Value("index", 11),)), None),
    ],
)
def test_an_unexplained_value_gets_the_command(finding, check):
    advice = resolve([Failure(Basis.RECORDING, finding), *SOURCE.claims(Case([], [], []))]).findings[0].advice
    assert advice[-1:] == ((f"firstfault run --check {check} -- COMMAND",) if check else ())
