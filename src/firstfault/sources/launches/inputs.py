"""Holds the suspects' inputs against what their kernels assert, while the job is held."""

import functools
import time
from collections.abc import Sequence

from firstfault.core.files import read_lines
from firstfault.device.memory import DeviceMemory
from firstfault.recording.tensors import Parameter, Reading
from firstfault.recording.watcher_notes import Key
from firstfault.sources.launches.bounds import bounds_of
from firstfault.sources.launches.inductor.wrapper import GeneratedLaunch, generated_launch, wrapper_of
from firstfault.sources.launches.progress import Suspect

_COMPILED_SECONDS = 10.0
_WRAPPER_LIMIT = 64 << 20


def examine_inputs(
    suspects: Sequence[Suspect], memory: DeviceMemory
) -> tuple[dict[Key, Reading], dict[Key, tuple[Parameter, ...]]]:
    """The readings of operators and of compiled kernels, and the latter's parameters."""
    generated = _generated(suspects)
    readings = _of_operators(suspects, memory) | _of_compiled(generated, memory)
    return readings, {key: launch.parameters for key, launch in generated.items()}


def _of_operators(suspects: Sequence[Suspect], memory: DeviceMemory) -> dict[Key, Reading]:
    bounds = {suspect.key: each for suspect in suspects if (each := bounds_of(suspect.work).each)}
    if not bounds:
        return {}
    from firstfault.sources.launches.bounds_check import check_bounds  # NumPy

    results = check_bounds(memory, (bound for each in bounds.values() for bound in each))
    return {key: max((results[bound] for bound in each), key=_how_telling) for key, each in bounds.items()}


def _how_telling(reading: Reading) -> tuple[bool, bool]:
    return reading.value is not None, reading.problem is not None


def _generated(suspects: Sequence[Suspect]) -> dict[Key, GeneratedLaunch]:
    lines_of = functools.cache(lambda file: read_lines(file, _WRAPPER_LIMIT))
    places = ((suspect, place) for suspect in suspects if (place := wrapper_of(suspect.work)))
    launches = {suspect.key: generated_launch(suspect.work, lines_of(file), line) for suspect, (file, line) in places}
    return {key: launch for key, launch in launches.items() if launch}


def _of_compiled(generated: dict[Key, GeneratedLaunch], memory: DeviceMemory) -> dict[Key, Reading]:
    if not generated:
        return {}
    from firstfault.sources.launches.inductor.bounds_checks import recheck  # NumPy

    deadline = time.monotonic() + _COMPILED_SECONDS
    return {key: reading for key, launch in generated.items() if (reading := recheck(launch, memory, deadline))}
