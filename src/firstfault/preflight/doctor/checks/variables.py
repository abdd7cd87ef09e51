"""Variables that name what doesn't exist."""

from collections.abc import Iterator

import psutil

from firstfault.core.wording import counted, listed
from firstfault.host import network
from firstfault.host.nccl import NameList
from firstfault.preflight.doctor import gpus
from firstfault.preflight.doctor.results import Fix, Result, Topic
from firstfault.preflight.doctor.survey import Survey

_VISIBLE = Topic("CUDA_VISIBLE_DEVICES", cause="duplicate-gpu")
_NCCL = Topic("NCCL variables", "they name only what exists", "network-config")


def visible_devices(survey: Survey) -> Result:
    value = survey.environment.get("CUDA_VISIBLE_DEVICES")
    if value is None or value.strip() in ("", "-1"):
        return _VISIBLE.passed("not set" if value is None else "hides every GPU")
    if survey.no_gpu:
        return _VISIBLE.skipped(survey.no_gpu)
    entries = [entry.strip() for entry in value.split(",") if entry.strip()]
    unknown = [entry for entry in entries if not gpus.named_by(entry, survey.gpus)]
    topic = _VISIBLE.but(wanted=f"distinct numbers below {len(survey.gpus)}, or UUIDs")
    fix = Fix(
        "List only GPUs that nvidia-smi -L shows, each once.",
        "A container numbers the GPUs that it was given from 0, whatever their numbers on the host.",
        "Don't set CUDA_VISIBLE_DEVICES in the job: Slurm sets it, and numbers the job's GPUs from 0.",
    )
    # MIG instances are numbered apart from the GPUs, so CUDA's own count settles it.
    if unknown and len(survey.devices) < len(entries):
        summary = (
            f"CUDA_VISIBLE_DEVICES names {listed(unknown)}, but there is no such GPU among the {len(survey.gpus)} here."
        )
        return topic.failed(value, summary, fix, "environment", warns=bool(survey.visible_gpus))
    if len(set(entries)) < len(entries):
        return topic.failed(value, "CUDA_VISIBLE_DEVICES names a GPU twice.", fix, "environment")
    return topic.passed(value)


def usable_interfaces(survey: Survey) -> list[network.Interface] | None:
    """Those that are up and, where we can tell, have an address. None when /sys doesn't list them."""
    found = network.interfaces(survey.root)
    if not survey.root.live:
        return [each for each in found if each.running] if found else None
    # Unlike /sys, the system call shows this network namespace's interfaces, and aliases such as eth0:1.
    known = {each.name: each for each in found}
    names = [name for name, held in psutil.net_if_addrs().items() if any(one.family != psutil.AF_LINK for one in held)]
    usable = (known.get(name, network.Interface(name, True, None)) for name in names)
    return [each for each in usable if each.running]


def nccl_names(survey: Survey) -> Result | list[Result]:
    results = [result for part in (_interfaces, _cards, _network, _gid, _files, _turned_off) for result in part(survey)]
    return results or _NCCL.passed(
        f"{counted(len(survey.settings), 'variable')} set" if survey.settings else "none set"
    )


def _wrong(survey: Survey, name: str, summary: str, fix: str) -> tuple[str, str, Fix, str]:
    """The arguments of a failure or a warning about one variable."""
    setting = survey.settings[name]
    return f"{name}={setting.value}", summary, Fix.of_variable(name, fix), setting.source


def _interfaces(survey: Survey) -> Iterator[Result]:
    for name in ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"):
        value = survey.setting(name)
        if len(value) < 2:  # NCCL ignores such a value
            continue
        usable = usable_interfaces(survey)
        if usable is None:
            yield _NCCL.skipped(f"{name}={value}: the interfaces can't be read")
            continue
        names = [each.name for each in usable]
        if name == "GLOO_SOCKET_IFNAME":  # Gloo wants whole names, and every one of them
            works = all(entry in names for entry in value.split(","))
        else:
            works = any(map(NameList.parse(value).selects, names))
        if not works:
            summary = f"{name} is {value}, but this machine has no such interface that is up."
            fix = f"Set {name} to the interface that reaches the other nodes, or unset it."
            yield _NCCL.but(wanted=f"one of {listed(names)}").failed(*_wrong(survey, name, summary, fix))


def _cards(survey: Survey) -> Iterator[Result]:
    name, allowed = "NCCL_IB_HCA", survey.cards
    if not survey.setting(name) or survey.rdma_turned_off:
        return
    ports = survey.all_ports
    topic = _NCCL.but(wanted=f"among {listed(port.name for port in ports)}" if ports else "unset, with no RDMA card")
    missing = [
        one for one in allowed.entries if not any(allowed.matches(one, port.device, port.number) for port in ports)
    ]
    fix = f"Set {name} to cards that ibstat lists, or unset it."
    if ports and not survey.ports:
        summary = (
            f"{name} is {survey.setting(name)}, which leaves out every RDMA port, so NCCL will fall back to sockets."
        )
        yield topic.failed(*_wrong(survey, name, summary, fix))
    elif missing and not allowed.excludes:
        summary = f"{name} names {listed(missing)}, which this machine doesn't have."
        yield topic.warning(*_wrong(survey, name, summary, fix))


def _network(survey: Survey) -> Iterator[Result]:
    """With NCCL_NET set, NCCL takes that network or fails. Only the built-in ones can be judged."""
    name = "NCCL_NET"
    if survey.setting(name).lower() == "ib" and not survey.active_ports:
        summary = f"{name} demands InfiniBand or RoCE, and NCCL has no port for it: {survey.no_active_port}."
        yield _NCCL.but(wanted="unset").failed(*_wrong(survey, name, summary, f"Unset {name}."), "likely")


def _gid(survey: Survey) -> Iterator[Result]:
    name = "NCCL_IB_GID_INDEX"
    index = survey.setting(name)
    for port in survey.active_ports if index.isdecimal() else ():
        table = survey.root.names(f"{port.path}/gids")
        gid = survey.root.text(f"{port.path}/gids/{index}") or ""
        if port.link_layer == "Ethernet" and table and not gid.strip("0:"):
            summary = f"{name} is {index}, but {port.name} has no address at that index."
            fix = (
                f"Unset {name}, which NCCL 2.21 and later choose themselves, or take the RoCE v2 entry from show_gids."
            )
            yield _NCCL.but(wanted="an index that show_gids lists").warning(
                *_wrong(survey, name, summary, fix), "likely"
            )


def _files(survey: Survey) -> Iterator[Result]:
    for name in ("NCCL_TOPO_FILE", "NCCL_GRAPH_FILE", "NCCL_CONF_FILE"):
        path = survey.setting(name)
        if path and not survey.root.exists(path):
            if survey.root.live or path.startswith("/etc/"):
                summary = f"{name} names {path}, which doesn't exist, and NCCL will go on without it."
                yield _NCCL.warning(*_wrong(survey, name, summary, f"Correct the path, or unset {name}."))
            else:
                yield _NCCL.skipped(f"{name}={path}: the copy doesn't reach there")


def _turned_off(survey: Survey) -> Iterator[Result]:
    name = survey.rdma_turned_off
    idle = [port.name for port in survey.all_ports if port.active and port.link_layer == "InfiniBand"]
    if name and idle:
        summary = f"{name} keeps NCCL on sockets, although InfiniBand is up on {listed(idle)}."
        yield _NCCL.but(wanted="unset").warning(*_wrong(survey, name, summary, f"Unset {name}, unless you need it."))
