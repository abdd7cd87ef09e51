"""Cause and effect, recovery and restarts."""

import json
from pathlib import Path

import pytest
from sources.logs.samples import (
    ASSERTION,
    ILLEGAL,
    LOST_PEER,
    OUT_OF_MEMORY,
    causes_of,
    on_rank,
    steps,
    traceback,
    verdict,
)

import firstfault
from firstfault.render.terminal import render_text
from firstfault.sources.logs.judgement import UNTRUSTED_LINE

REAL = Path(__file__).parent / "h200"
RESTART = "[default] Worker group FAILED. {}/3 attempts left; will restart worker group\n"


@pytest.mark.parametrize("line", (REAL / "cases.jsonl").read_text().splitlines(), ids=lambda line: line.split('"')[3])
def test_a_planted_fault_in_a_real_job(line):
    case = json.loads(line)
    report = firstfault.explain(next(REAL.glob(f"{case['name']}.log*")))
    if case["cause"] == "none":
        assert report.findings == ()
        return
    found = {finding.cause: finding for finding in report.findings[: 1 if case["decidable"] else 3]}[case["cause"]]
    assert case["rank"] in (None, found.rank)
    assert not case["evidence"] or any(case["evidence"] in line.text for line in found.evidence)
    assert case["decidable"] or report.findings[0].confidence != "confirmed"


def test_only_an_asynchronous_errors_line_is_doubted(explain):
    late, prompt = (explain(traceback(error)).findings[0] for error in (ILLEGAL, OUT_OF_MEMORY))
    assert (late.site, late.notes) == (None, (UNTRUSTED_LINE,))
    assert (prompt.site.line, prompt.notes) == (26, ())


def test_time_orders_failures_across_files(explain):
    def stamped(second, text):
        return "".join(f"2024-01-01T10:00:{second}Z {line}\n" for line in text.splitlines())

    full = traceback("OSError: [Errno 28] No space left on device")
    for first, cause in (("a", "gpu-out-of-memory"), ("b", "disk-full")):
        seconds = {"a": 40, "b": 40, first: 10}
        files = {"a.log": stamped(seconds["a"], traceback(OUT_OF_MEMORY)), "b.log": stamped(seconds["b"], full)}
        assert explain(files).findings[0].cause == cause


def test_two_ranks_with_different_faults_confirm_neither(explain):
    report = explain(on_rank(0, ASSERTION) + on_rank(1, traceback(OUT_OF_MEMORY)))
    assert {finding.cause for finding in report.findings[:2]} == {"index-out-of-range", "gpu-out-of-memory"}
    assert "confirmed" not in {finding.confidence for finding in report.findings}


def test_the_kernels_log_explains_the_jobs(explain):
    files = {"job.log": traceback(ILLEGAL), "dmesg.txt": "[ 90.1] NVRM: Xid (PCI:0000:3b:00): 48, pid=41, DBE\n"}
    report = explain(files)
    assert (report.findings[0].cause, report.findings[0].action) == ("hardware-fault", "drain")
    assert ILLEGAL in [line.text for line in report.symptoms]


def test_an_exception_in_cleanup_is_not_the_cause(explain):
    link = "\nDuring handling of the above exception, another exception occurred:\n\n"
    report = explain(traceback(OUT_OF_MEMORY) + link + traceback("AttributeError: no attribute 'close'", line=90))
    assert (report.findings[0].cause, report.findings[0].site.line) == ("gpu-out-of-memory", 26)


def test_symptoms_alone_give_possibilities_with_their_commands(explain):
    findings = explain(traceback(LOST_PEER)).findings
    assert len(findings) >= 3
    for finding in findings:
        assert (finding.confidence, finding.action) == ("possible", "investigate")
        assert finding.advice[-1] == firstfault.catalogue.get(finding.cause).settle


@pytest.mark.parametrize("line", [OUT_OF_MEMORY, LOST_PEER, "RuntimeError: Found no NVIDIA driver on your system"])
def test_a_command_is_advised_with_its_purpose(line, explain):
    report = explain(line + "\n")
    shown = render_text(report, color=False, width=200).splitlines()
    for finding in report.findings:
        purpose, command = finding.advice[-2:]
        assert purpose.endswith(":") and command == firstfault.catalogue.get(finding.cause).settle
        at = next(at for at, text in enumerate(shown) if text.strip() == command)
        assert shown[at].startswith("    ") and shown[at - 1].strip() == purpose


def test_a_survived_error_is_a_warning(explain):
    report = explain(traceback(OUT_OF_MEMORY, function="step") + steps(3) + "Training complete\n")
    assert (report.outcome, causes_of(report.warnings)) == ("healthy", ["gpu-out-of-memory"])


def test_nothing_survives_a_sticky_error(explain):
    report = explain(f"WARNING: {ILLEGAL}, retrying\n" + steps(9) + "Training complete\n")
    assert verdict(report) == ("failed", [("illegal-memory-access", "confirmed")])


def test_output_flushed_at_exit_is_no_recovery(explain):
    assert causes_of(explain(traceback(OUT_OF_MEMORY) + steps(20)).findings)[0] == "gpu-out-of-memory"


def test_a_survived_error_does_not_hide_the_real_one(explain):
    report = explain(f"{OUT_OF_MEMORY}\nskipping batch\n" + steps(9) + traceback("KeyError: 'labels'"))
    assert (causes_of(report.findings), causes_of(report.warnings)) == (["python-exception"], ["gpu-out-of-memory"])


def test_a_log_that_just_stops_is_unknown(explain):
    assert explain(steps(9)).outcome == "unknown"


def test_the_last_failed_attempt_comes_first(explain):
    report = explain(ASSERTION + RESTART.format(3) * 2 + traceback(OUT_OF_MEMORY) + RESTART.format(2) + steps(5))
    assert (report.findings[0].cause, report.findings[0].attempt) == ("gpu-out-of-memory", 1)
    assert [attempt.cause for attempt in report.attempts] == ["index-out-of-range", "gpu-out-of-memory", None]


def test_attempts_in_torchruns_folders(explain):
    report = explain({"attempt_0/0/stderr.log": ASSERTION, "attempt_1/1/stderr.log": traceback(OUT_OF_MEMORY)})
    assert [(finding.cause, finding.attempt, finding.rank) for finding in report.findings[:1]] == [
        ("gpu-out-of-memory", 1, 1)
    ]


def test_runs_appended_to_one_file_are_attempts(explain):
    report = explain(steps(30) + traceback("KeyError: 'labels'") + steps(200) + traceback(OUT_OF_MEMORY))
    assert [attempt.cause for attempt in report.attempts] == ["python-exception", "gpu-out-of-memory"]


def test_a_report_in_the_log_is_no_evidence(explain):
    printed = render_text(explain(traceback(ILLEGAL) + ASSERTION), color=False, width=100)
    assert explain(steps(2) + printed + steps(2)).findings == ()


def test_a_handler_that_caught_one_exception_caught_the_last(explain):
    first, last = (traceback(f"ValueError: no answer in {item}", function="score") for item in ("a", "b"))
    assert explain(first + steps(3) + last).findings == ()
    assert causes_of(explain(steps(3) + last).findings) == ["python-exception"]
