"""Starts the job's first process as a shell would."""

import errno
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn, TypeVar

from firstfault.core.files import start_of
from firstfault.host.inherited import original_environment, restore_signals_that_python_ignores

_T = TypeVar("_T")


class StartError(Exception):
    """The command could not be started."""

    def __init__(self, name: str, number: int) -> None:
        searched = number == errno.ENOENT and "/" not in name
        reason = "command not found" if searched else os.strerror(number)
        if number == errno.ENOENT and not searched and os.path.isfile(name):
            reason = "its interpreter was not found"
        elif not searched and "/" in name and os.path.isdir(name):
            reason = os.strerror(errno.EISDIR)
        super().__init__(f"{name if name.isprintable() and name else ascii(name)}: {reason}")
        self.code = 127 if number == errno.ENOENT else 126


def spawn(
    command: Sequence[str], env: Mapping[str, str], outputs: Mapping[int, int], prepare: Callable[[], None]
) -> int:
    """Run `command` with each descriptor in `outputs` replaced by its value, after `prepare`. Returns its pid."""

    def start(path: str, arguments: Sequence[str]) -> int:
        process = subprocess.Popen(
            arguments,
            executable=path,
            env=env,
            stdout=outputs.get(1),
            stderr=outputs.get(2),
            close_fds=False,
            preexec_fn=prepare,
        )
        process.returncode = 0  # Or `subprocess` would reap it.
        return process.pid

    return _execute(command, env, start)


def become(command: Sequence[str]) -> NoReturn:
    """Replace this process with the job, which then has no watcher at all."""
    restore_signals_that_python_ignores()
    env = original_environment()
    try:
        _execute(command, env, lambda path, arguments: os.execve(path, list(arguments), env))
    except StartError as failure:
        print(f"firstfault: {failure}", file=sys.stderr)
        sys.exit(failure.code)


def _execute(command: Sequence[str], env: Mapping[str, str], start: Callable[[str, Sequence[str]], _T]) -> _T:
    """Search `PATH`. Not as `os.execvpe` does: a script with no `#!` line belongs to the shell."""
    name, errors = command[0], []
    found = filter(os.path.isfile, (os.path.join(folder or ".", name) for folder in os.get_exec_path(env)))
    for path in [name] if "/" in name else found:
        try:
            try:
                return start(path, command)
            except OSError as error:
                if error.errno != errno.ENOEXEC or b"\0" in start_of(path, 128).partition(b"\n")[0]:
                    raise
                return start("/bin/sh", ["sh", path, *command[1:]])
        except OSError as error:
            errors.append(error.errno or errno.EINVAL)
    raise StartError(name, errors[0] if errors else errno.ENOENT)
