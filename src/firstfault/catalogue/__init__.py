"""The catalogue: every cause's page, advice and log signatures."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib import import_module

from firstfault.catalogue.cause import Cause as Cause
from firstfault.catalogue.cause import Trait as Trait
from firstfault.catalogue.signature import Signature as Signature

_FAMILIES = {
    "data": "index-out-of-range label-out-of-range invalid-value data-layout-mismatch diverged nan-or-infinity",
    "kernels": "illegal-memory-access device-assert invalid-launch wrong-device graph-capture-violation kernel-hang "
    "memory-hazard",
    "memory": "gpu-out-of-memory host-out-of-memory shm-exhausted disk-full memory-growth handle-leak invalid-handle "
    "resource-limit",
    "storage": "shared-filesystem permission-denied corrupt-file",
    "installation": "arch-mismatch driver-mismatch library-mismatch build-toolchain",
    "processes": "python-exception native-crash fork-after-init preempted rank-died error-exit bad-configuration "
    "stalled",
    "collectives": "collective-mismatch straggler duplicate-gpu",
    "cluster": "memlock-limit network-config network-fabric p2p-broken numa-misbinding hardware-fault",
    "evidence": "incomplete-evidence",
}
_FAMILY_OF = {cause_id: family for family, ids in _FAMILIES.items() for cause_id in ids.split()}
IDS = tuple(_FAMILY_OF)
_TABLES = ("assertions", "cuda_errors", "infiniband", "xids")
_SIGNALS = ("libraries", "peers", "launchers", "benign", "milestones")


@cache
def get(cause_id: str) -> Cause:
    """The cause with this id. Raises `KeyError` when there is none."""
    family = _FAMILY_OF[cause_id]
    cause: Cause = import_module(f"{__name__}.causes.{cause_id.replace('-', '_')}").CAUSE
    own = tuple(signature._replace(cause=cause_id) for signature in cause.signatures)
    tabled = tuple(signature for signature in _collect(_TABLES) if signature.cause == cause_id)
    title = cause.title or cause_id.replace("-", " ")
    return replace(cause, id=cause_id, family=family, title=title, signatures=own + tabled)


def has(cause_id: str | None, traits: Trait) -> bool:
    """Whether the cause has any of these traits. An id that is not in the catalogue has none."""
    return cause_id in IDS and bool(get(cause_id).traits & traits)


def has_any(cause_ids: Iterable[str | None], traits: Trait) -> bool:
    """Whether some of the causes has any of these traits."""
    return any(has(cause_id, traits) for cause_id in cause_ids)


def all_causes() -> tuple[Cause, ...]:
    """Every cause, family by family."""
    return tuple(get(cause_id) for cause_id in IDS)


@cache
def all_signatures() -> tuple[Signature, ...]:
    """Every message that is looked for in a log: those of causes, then symptoms, harmless lines and milestones."""
    of_causes = tuple(signature for cause in all_causes() for signature in cause.signatures)
    tabled = tuple(signature for signature in _collect(_TABLES) if signature.cause is None)
    return of_causes + tabled + _collect(tuple(f"signals.{name}" for name in _SIGNALS))


def all_wordings() -> tuple[Signature, ...]:
    """The ways to read an error that no signature knows, in the order in which they are tried."""
    from firstfault.catalogue.wordings import WORDINGS

    return WORDINGS


@cache
def _collect(modules: tuple[str, ...]) -> tuple[Signature, ...]:
    return tuple(signature for name in modules for signature in import_module(f"{__name__}.{name}").SIGNATURES)
