"""Which rank a process is, and of which job, from the variables that launchers set."""

import os
import re
from collections.abc import Mapping

from firstfault.core.values import value_type

# Rank and world size, the innermost launcher first: torchrun and mpirun are often started by Slurm.
RANK_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_START_NAMES = (
    ("OMPI_COMM_WORLD_SIZE", ("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports")),
    ("SLURM_STEP_NUM_TASKS", ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT")),
)
MOST_RANKS = 1 << 20


@value_type
class RankInfo:
    """A place in a launch. A process's children inherit it, so one with another has been launched anew."""

    rank: int
    size: int
    variable: str
    local: str | None


def rank_info(environment: Mapping[str, str], start: str | None = None) -> RankInfo | None:
    """None outside any launcher, as in a batch script. With `start`, the rank in that `srun` or `mpirun`."""
    for names in RANK_VARIABLES[1 if start else 0 :]:
        rank, size = (_number(environment, name) for name in names)
        if rank is not None and size is not None and rank < size <= MOST_RANKS:
            return RankInfo(rank, size, names[0], environment.get("LOCAL_RANK"))
    return None


def start_of(environment: Mapping[str, str]) -> str | None:
    """A name that all tasks of one `srun` or `mpirun` share, and that differs when the job is started again."""
    for size, names in _START_NAMES:
        if (_number(environment, size) or 0) > 1 and (parts := [environment.get(name, "") for name in names])[0]:
            return f"{names[0].partition('_')[0].lower()} {'.'.join(filter(None, parts))}"
    return None


def meeting_of(master: str, world: int, host: str) -> str | None:
    """A name for ranks that meet at `master`, an address and a port. Later starts may have the same."""
    address, _, port = master.rpartition(":")
    local = re.fullmatch(r"localhost|127\.[\d.]+|::1", address)
    return f"{world} ranks at {host if local else address}:{port}" if address and port and world > 1 else None


def pid_namespace() -> int:
    """Containers can have their host's name, and still process ids of their own. 0 where it is not known."""
    try:
        return os.stat("/proc/self/ns/pid").st_ino
    except OSError:
        return 0


def _number(environment: Mapping[str, str], name: str) -> int | None:
    text = environment.get(name, "").strip()
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None
