"""Each GPU's memory, and the driver's Xids. Corrected errors and remapped rows are normal wear."""

from collections.abc import Iterator

from firstfault.catalogue import Trait, has
from firstfault.catalogue.xids import xid
from firstfault.core.report import Evidence
from firstfault.core.wording import counted, listed
from firstfault.host.kernel_log import XidMessage, xid_messages
from firstfault.preflight.doctor.gpus import Gpu
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_ECC = Topic("ECC errors", "no uncorrected error since the driver was loaded", "hardware-fault")
_ROWS = Topic("remapped rows", "no failed or pending remapping", "hardware-fault")
_XIDS = Topic("recent Xids", "none that points to hardware in the last 24 hours", "hardware-fault")
_RECENT = 24 * 3600
_REPLACE = Fix.of_host("Have the GPU replaced; nvidia-smi -q -d ROW_REMAPPER shows its vendor why.")
_RETURNS = "If the Xid returns, send nvidia-bug-report.sh's output to the vendor."


def _reset(gpu: Gpu) -> str:
    return f"Stop the GPU's processes and run nvidia-smi --gpu-reset -i {gpu.uuid or gpu.index}, or reboot."


def ecc(survey: Survey) -> Iterator[Result]:
    known = [gpu for gpu in survey.gpus if gpu.recent_ecc_errors is not None]
    if not known:
        yield _ECC.skipped(survey.no_nvml or "the GPUs have no ECC, or it is off")
    elif not any(gpu.recent_ecc_errors for gpu in known):
        past = sum(gpu.lifetime_ecc_errors or 0 for gpu in known)
        yield _ECC.passed(f"none uncorrected on {counted(len(known), 'GPU')}" + f" ({past} in the past)" * bool(past))
    for gpu in known:
        if gpu.recent_ecc_errors:
            seen = f"{gpu.label} has had {counted(gpu.recent_ecc_errors, 'uncorrected memory error')}"
            summary = f"{seen} since the driver was loaded."
            fix = Fix.of_host(f"{_reset(gpu)} Replace it if they return.")
            # Another job's GPU is worth knowing about, but it won't stop this one.
            yield _ECC.failed(seen, summary, fix, "NVML", warns=gpu not in survey.visible_gpus).amended(gpu=gpu.uuid)


def remapped_rows(survey: Survey) -> Result | list[Result]:
    known = [gpu for gpu in survey.gpus if gpu.remapped_rows or gpu.retirement_pending is not None]
    if not known:
        return _ROWS.skipped(survey.no_nvml or "the GPUs don't report it")
    problems = [result.amended(gpu=gpu.uuid) for gpu in known if (result := _remapping(survey, gpu))]
    rows = sum(sum(gpu.remapped_rows[:2]) for gpu in known if gpu.remapped_rows)
    return problems or _ROWS.passed(f"{counted(rows, 'row')} remapped, none failed or pending")


def _remapping(survey: Survey, gpu: Gpu) -> Result | None:
    _, _, pending, failed = gpu.remapped_rows or (0, 0, 0, 0)
    if failed:
        seen = f"{gpu.label} failed to remap a bad row of memory"
        return _ROWS.failed(seen, f"{seen}.", _REPLACE, "NVML", warns=gpu not in survey.visible_gpus)
    if pending or gpu.retirement_pending:
        seen = f"{gpu.label} has bad memory that it can only take out of use at its next reset"
        return _ROWS.warning(seen, f"{seen}.", Fix.of_host(_reset(gpu)), "NVML")
    return None


def xids(survey: Survey) -> Result | list[Result]:
    """Many are a program's own faults, and say nothing against the machine."""
    messages = xid_messages(survey.root)
    if messages is None:
        return _XIDS.skipped("the kernel's log can't be read; try sudo dmesg | grep Xid")
    last = {(each.address, each.number): each for each in messages if (each.age or 0) <= _RECENT}
    if not last:
        return _XIDS.skipped(survey.no_gpu) if survey.no_gpu else _XIDS.passed("none")
    problems = [result for message in last.values() if (result := _xid(survey, message))]
    return problems or _XIDS.passed(f"Xid {listed(number for _, number in last)}, which programs cause")


def _xid(survey: Survey, message: XidMessage) -> Result | None:
    known = xid(message.number, message.line)
    sure = bool(known and known.needs_drain)
    if known and not sure and not has(known.cause, Trait.HARDWARE):
        return None
    gpu = next((gpu for gpu in survey.gpus if gpu.address == message.address), None)
    when = "" if message.age is None else f", {message.age / 3600:.1f} hours ago"
    seen = f"Xid {message.number} on {gpu.label if gpu else message.address}{when}"
    # A container sees the whole host's log, with the GPUs of other jobs.
    ours = gpu in survey.visible_gpus or (gpu is None and not survey.nvml.answer("gpu 0"))
    summary = f"The driver logged {seen}: {known.text if known else 'a number that we have no entry for'}."
    fix = Fix.of_host(f"{known.remedy} {_RETURNS}" if known else _RETURNS)
    result = _XIDS.failed(
        seen, summary, fix, message.source, "likely" if sure else "possible", warns=not (sure and ours)
    )
    return result.amended(Evidence(message.source, None, message.line), gpu=gpu and gpu.uuid)
