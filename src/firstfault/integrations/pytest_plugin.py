"""`pytest --firstfault`. Every pytest run loads this module, so until the option is given it imports nothing."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    """Those of `run` that make sense here."""
    group = parser.getgroup("firstfault", "finding the test that poisoned the CUDA context")
    group.addoption("--firstfault", action="store_true", help="Record GPU work, and name the test that faulted.")
    group.addoption(
        "--firstfault-dir",
        metavar="DIR",
        help="Where the report and the evidence go. Default: a new folder in ./firstfault-runs, kept on a fault.",
    )
    group.addoption(
        "--firstfault-check", metavar="WHAT", help="Fail a test at bugs that would crash nothing: memory, nan or both."
    )
    group.addoption(
        "--firstfault-marks",
        choices=("all", "auto", "off"),
        default="all",
        help="Progress marks: after every launch (the default), within a budget, or none.",
    )
    group.addoption("--firstfault-save", metavar="WHAT", help="At a fault, put tensors on disk, as `run --save` does.")
    group.addoption(
        "--firstfault-on-report", metavar="COMMAND", help="Run this for each report, with its JSON on stdin."
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest.py, which often imports the framework."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    """For where the option was not known earlier."""
    _start(config, config.option)


def _start(config: pytest.Config, options: object) -> None:
    if getattr(options, "firstfault", False) or getattr(options, "firstfault_check", None):
        from firstfault.integrations.pytest_session import start

        start(config, options)
