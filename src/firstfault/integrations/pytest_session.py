"""The side of `pytest --firstfault` that runs tests: in pytest's own process, or in each of xdist's workers."""

import contextlib
import sys
from collections.abc import Generator
from typing import Any

import pytest

from firstfault.core.options import parse_names
from firstfault.integrations import enabling, notes, watcher_client
from firstfault.integrations.errors import is_gpu_error
from firstfault.integrations.note_values import shortened
from firstfault.integrations.pytest_summary import FAULT, SYMPTOM, Summary
from firstfault.watcher.environment import RecorderMissing

_NAME = "firstfault-summary"
_WIDEST = 120
_Wrapper = Generator[None, Any, None]


def start(config: pytest.Config, options: Any) -> None:
    """Begin to record, once."""
    if config.pluginmanager.has_plugin(_NAME):
        return
    session, refusal = None, None
    try:
        check = ",".join(parse_names("check", options.firstfault_check)) or None
        save = options.firstfault_save and ",".join(parse_names("save", options.firstfault_save))
        directory, marks = options.firstfault_dir, options.firstfault_marks
        given = enabling.Arguments(directory, marks, check, save, options.firstfault_on_report, quiet=True)
        capture = config.pluginmanager.getplugin("capturemanager")
        # The watcher needs the real stderr, in case pytest dies.
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            session = enabling.start(given)
    except RecorderMissing as error:
        cure = "A plugin imported the framework first: use `firstfault run pytest --firstfault`."
        refusal = enabling.explain_refusal(error, cure)
    except ValueError as error:
        raise pytest.UsageError(f"--firstfault: {error}") from None
    if refusal and check:
        raise pytest.UsageError(f"--firstfault-check can't be made. {refusal}")
    summary = Summary(session, refusal)
    config.pluginmanager.register(summary, _NAME)
    if session:
        config.pluginmanager.register(_Runner(config, session, summary), "firstfault-runner")
        config.pluginmanager.register(_Checker(), "firstfault-checker")


class _Checker:
    """The GPU runs behind, so what a check finds there would otherwise fail a later test."""

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_call(self) -> None:
        if checks := sys.modules.get("_firstfault_agent.checks.start"):
            checks.settle()


class _Runner:
    """Labels each launch with its test, and asks for the report when the context dies."""

    def __init__(self, config: pytest.Config, session: enabling.Session, summary: Summary) -> None:
        self._config, self._session, self._summary = config, session, summary
        self._asked = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> _Wrapper:
        notes.start_afresh()
        yield from self._labelled(f"{item.nodeid} (setup)")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> _Wrapper:
        yield from self._labelled(item.nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> _Wrapper:
        yield from self._labelled(f"{item.nodeid} (teardown)")

    def _labelled(self, name: str) -> _Wrapper:
        notes.label(test=name)
        yield
        notes.label()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> _Wrapper:
        """What is set on a report travels with it from an xdist worker."""
        report = (yield).get_result()
        if not self._session.recorder.faulted():
            return
        error = call.excinfo.value if call.excinfo and is_gpu_error(call.excinfo.value) else None
        fault = self._first_fault(error)
        if fault:
            setattr(report, FAULT, fault)
        this = shortened(report.nodeid if report.when == "call" else f"{report.nodeid} ({report.when})")
        if report.failed and error and not (fault and (this in fault["tests"] or not fault["tests"])):
            setattr(report, SYMPTOM, True)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        """The last test may have faulted with nobody left to notice."""
        if exitstatus != pytest.ExitCode.INTERRUPTED:
            self._session.recorder.settle()
        if self._session.recorder.faulted() and (fault := self._first_fault(None)):
            getattr(self._config, "workeroutput", {})[FAULT] = fault
            self._summary.faults.append(fault)

    def _first_fault(self, error: BaseException | None) -> watcher_client.Answer | None:
        """The report on this process, the first time only."""
        if self._asked:
            return None
        self._asked = True
        reporter = self._config.pluginmanager.getplugin("terminalreporter")
        writer = self._config.get_terminal_writer() if reporter else None
        color, width = (writer.hasmarkup, min(writer.fullwidth, _WIDEST)) if writer else (False, _WIDEST)
        answer = watcher_client.ask_for_report(error, color=color, width=width)
        return answer or watcher_client.Answer(text="", cause="", confidence="possible", tests=[], folder=None)
