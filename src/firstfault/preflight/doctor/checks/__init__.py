"""The checks of one machine. Each is a function from a survey to a result, or to several."""

from collections.abc import Callable, Iterable, Iterator

from firstfault.preflight.doctor.checks import (
    cuda,
    devices,
    exercises,
    frameworks,
    health,
    libraries,
    limits,
    pcie,
    placement,
    rdma,
    rdma_links,
    variables,
)
from firstfault.preflight.doctor.results import Result
from firstfault.preflight.doctor.survey import Survey

# From the hardware up: among equally sure faults, the lowest is the likeliest cause of the others.
HARDWARE = (devices.present, health.ecc, health.remapped_rows, health.xids, devices.fabric_manager)
SOFTWARE = (
    cuda.module_against_library,
    variables.visible_devices,
    cuda.starts,
    frameworks.installed,
    frameworks.driver_against_runtime,
    frameworks.architecture,
    libraries.load,
    libraries.copies,
    exercises.kernel,
    exercises.library_calls,
    libraries.ucx_and_mpi,
    devices.other_processes,
)
ENVIRONMENT = (
    limits.shared_memory,
    limits.disk,
    limits.locked_memory,
    variables.nccl_names,
    rdma.access,
    rdma.state,
    rdma_links.rate,
    rdma_links.link_layer,
    rdma_links.card_type,
    rdma.gpudirect,
    pcie.link_width,
    pcie.acs,
    pcie.iommu,
    placement.process,
    placement.cards,
)
ALL = (*HARDWARE, *SOFTWARE, *ENVIRONMENT)


def run(survey: Survey, checks: Iterable[Callable[[Survey], Result | Iterable[Result]]] = ALL) -> Iterator[Result]:
    for check in checks:
        results = check(survey)
        yield from [results] if isinstance(results, Result) else results
