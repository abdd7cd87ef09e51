"""firstfault: the crash investigator for GPU jobs.

PYTEST_DONT_REWRITE: without this mark, pytest warns when a package with a plugin was imported before it started.
"""

from __future__ import annotations

TYPE_CHECKING = False  # Every pytest run imports this package, so it imports nothing.
if TYPE_CHECKING:
    from firstfault.core.errors import FirstfaultError
    from firstfault.core.report import Finding, Report
    from firstfault.explanation import explain
    from firstfault.integrations.enabling import enable
    from firstfault.integrations.notebook import load_ipython_extension as load_ipython_extension
    from firstfault.integrations.notebook import unload_ipython_extension as unload_ipython_extension
    from firstfault.integrations.notes import note
    from firstfault.integrations.resuming import load_state

__all__ = ["Finding", "FirstfaultError", "Report", "enable", "explain", "load_state", "note"]
__version__ = "0.2.0"

_HOMES = {
    "Finding": "core.report",
    "FirstfaultError": "core.errors",
    "Report": "core.report",
    "enable": "integrations.enabling",
    "explain": "explanation",
    "load_ipython_extension": "integrations.notebook",
    "load_state": "integrations.resuming",
    "note": "integrations.notes",
    "unload_ipython_extension": "integrations.notebook",
}


def __getattr__(name: str) -> object:
    """Import the public names on first use, so that every command starts quickly."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    globals()[name] = found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return found
