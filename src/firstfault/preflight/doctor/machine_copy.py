"""Saves the parts of /proc, /sys and /etc that the checks read, as a copy for `--root`.

A plain `cp -r` can't: /sys is full of link cycles and of files that block. And a copy is made to be sent to
somebody, so the environment, the mount table and the kernel's log are cut down to the lines that the checks use.
"""

import os
from contextlib import suppress
from dataclasses import field

from firstfault.core.errors import FirstfaultError
from firstfault.core.values import value_type
from firstfault.host import kernel_log, system
from firstfault.host.machine_facts import machine_summary
from firstfault.host.root import Root
from firstfault.preflight.doctor import checks
from firstfault.preflight.doctor.cluster.members import shareable
from firstfault.preflight.doctor.survey import Survey, open_root

_KEPT_WHOLE = ("/sys/", "/proc/", "/etc/os-release", "/etc/hostname")
_REWRITTEN = ("/proc/self/environ", "/proc/self/mounts", "/proc/self/mountinfo", "/proc/mounts")


@value_type
class _Watched(Root):
    """Remembers what was looked at."""

    seen: dict[str, bytes | None] = field(default_factory=dict)
    """None for what only has to exist."""

    def data(self, path: str) -> bytes | None:
        data = super().data(path)
        if data is not None and path.startswith(_KEPT_WHOLE) and path not in _REWRITTEN:
            # Of other people's processes, only the fabric manager is of interest.
            foreign = path.endswith("/comm") and path != "/proc/1/comm" and not data.startswith(b"nv-")
            self.seen.update({} if foreign else {path: data})
        return data

    def resolve(self, path: str) -> str:
        resolved = super().resolve(path)
        if path.startswith("/sys/") and os.path.isdir(self.folder + resolved):
            self.seen.setdefault(path, None)
        return resolved

    def exists(self, path: str) -> bool:
        found = super().exists(path)
        if found:
            self.seen.setdefault(path, None)
        return found

    def names(self, path: str) -> list[str]:
        names = super().names(path)
        if path.startswith(("/sys/class/net", "/proc/driver/", "/dev/infiniband")) or path.endswith("/gids"):
            self.seen.update({f"{path}/{name}": None for name in names if f"{path}/{name}" not in self.seen})
        return names


def save_copy(root: str | None, folder: str) -> None:
    machine = _Watched(open_root(root).folder)
    survey = Survey(machine)
    list(checks.run(survey))
    machine_summary(machine)
    system.hostname(machine)
    rewritten = _rewritten(survey)
    try:
        os.makedirs(folder, exist_ok=True)
        if os.listdir(folder):
            raise FirstfaultError(f"--save {folder}: the folder is not empty")
        for path, data in {**machine.seen, **rewritten}.items():
            _write(machine, folder, path, data)
    except OSError as error:
        raise FirstfaultError(f"--save {folder}: {error.strerror}") from None


def _rewritten(survey: Survey) -> dict[str, bytes]:
    variables = {name: value for name, value in survey.environment.items() if name == "CUDA_VISIBLE_DEVICES"}
    variables.update((name, setting.value) for name, setting in survey.settings.items() if shareable(name))
    files = {"/proc/self/environ": "".join(f"{name}={value}\0" for name, value in variables.items())}
    if shared := system.shared_memory(survey.root):
        files["/proc/self/mounts"] = f"shm /dev/shm tmpfs rw,size={shared.size} 0 0\n"
    if (messages := kernel_log.xid_messages(survey.root)) is not None:
        files["/dmesg"] = "".join(f"{message.line}\n" for message in messages)
    return {path: text.encode(errors="replace") for path, text in files.items()}


def _write(machine: Root, folder: str, path: str, data: bytes | None) -> None:
    """Links are kept where they say something: which device hangs under which, and a library's version."""
    path = os.path.normpath("/" + path.lstrip("/"))
    with_links = path.startswith(("/sys/", "/usr/"))
    place, parts = machine.resolve(path) if with_links else path, path.split("/")
    for end in range(2, len(parts) + 1) if with_links else ():
        parent = machine.resolve("/".join(parts[: end - 1]))
        link = f"{parent.rstrip('/')}/{parts[end - 1]}"
        if machine.link(link) is not None:
            os.makedirs(folder + parent, exist_ok=True)
            with suppress(FileExistsError):
                os.symlink(os.path.relpath(machine.resolve(link), parent), folder + link)
    if data is None and os.path.isdir(machine.locate(path)):
        os.makedirs(folder + place, exist_ok=True)
        return
    os.makedirs(os.path.dirname(folder + place), exist_ok=True)
    with open(folder + place, "ab" if data is None else "wb") as file:
        file.write(data or b"")
