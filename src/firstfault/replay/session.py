"""Finds the saved launches that a path means, and replays them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from firstfault.core.errors import FirstfaultError
from firstfault.core.log import logged
from firstfault.core.report import Finding, Report
from firstfault.explanation import explain
from firstfault.replay.conclusion import conclude
from firstfault.replay.running import Settings, run_launches
from firstfault.runs import run_file
from firstfault.sources.replay.manifest import NAME, SUFFIX, Manifest, read_manifest

_logger = logging.getLogger(__name__)

_WHEN_SAVED = "One is saved under `run --save replay`, when CUDA tells the job that a kernel has faulted."


def open_saved(path: Path) -> tuple[Path, Manifest, Finding | None]:
    """The folder, what it holds, and its run's finding. Of a run's several, it is that of the first fault."""
    if not path.exists():
        raise FirstfaultError(f"{path}: no such folder")
    path = (path.parent if path.name == NAME else path).absolute()
    if (path / NAME).exists() or path.suffix == SUFFIX:
        manifest, findings = read_manifest(path), _findings(path.parent)
        return path, manifest, _finding_of(manifest, findings)
    report = explain(path) if any(path.rglob(run_file.NAME)) else Report("unknown")
    listed = [Path(each.path) for each in report.saved if each.kind == "replay"]
    folders = listed or sorted([*path.glob(f"*{SUFFIX}"), *path.glob(f"*/*{SUFFIX}")])  # A kill may have come first.
    if not folders:
        why = next((each.summary for each in report.warnings if "replay" in each.summary), None)
        raise FirstfaultError(f"{path} holds no saved launch. {why or _WHEN_SAVED}")
    manifests = {folder: read_manifest(folder) for folder in folders}
    first = next((each for each in folders if _finding_of(manifests[each], report.findings[:1])), folders[0])
    return first, manifests[first], _finding_of(manifests[first], report.findings)


def replay(folder: Path, manifest: Manifest, original: Finding | None, settings: Sequence[Settings]) -> Report:
    """Once for each of `settings`. Raises `FirstfaultError` if that can't tell whether the fault comes back."""
    indices = [index for index, each in enumerate(manifest.launches) if not each.obstacle]
    passes = [dict(zip(indices, run_launches(folder, indices, each), strict=True)) for each in settings]
    report = conclude(manifest, passes, original)
    leading = report.replays[:: len(manifest.launches)]
    if not report.findings and (unrun := next((each for each in leading if each.result == "not-run"), None)):
        raise FirstfaultError(f"cannot replay {unrun.kernel}: {unrun.detail}")
    return report


def _findings(run: Path) -> Sequence[Finding]:
    """A replay stands without them."""
    with logged(_logger, "explaining the run"):
        return explain(run).findings if (run / run_file.NAME).is_file() else ()
    return ()


def _finding_of(manifest: Manifest, findings: Sequence[Finding]) -> Finding | None:
    return next((each for each in findings if (each.host, each.pid) == (manifest.host, manifest.pid)), None)
