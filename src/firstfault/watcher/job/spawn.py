"""Starts the job's first process as a shell would."""

from __future__ import annotations

import errno
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from firstfault.core.values import value_type
from firstfault.host.inherited import original_environment, restore_signals_that_python_ignores
from firstfault.watcher.job.descriptors import pipe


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


@value_type
class Inheritance:
    """The signal state that this process was given, and that the job must get in its turn."""

    mask: frozenset[int]
    ignores_children: bool


def spawn(command: Sequence[str], env: Mapping[str, str], outputs: Mapping[int, int], inherited: Inheritance) -> int:
    """Run `command` with each descriptor in `outputs` replaced by its value, and return its pid once it has started."""
    try:
        reader, writer = pipe()
    except OSError as error:
        raise StartError(command[0], error.errno or errno.EMFILE) from error
    with open(reader, "rb") as failure:
        try:
            pid = os.fork()
            if pid == 0:
                _become(command, env, outputs, inherited, writer)
        except OSError as error:
            raise StartError(command[0], error.errno or errno.EAGAIN) from error
        finally:
            os.close(writer)
        number = failure.read()
    if number:
        os.waitpid(pid, 0)
        raise StartError(command[0], int(number))
    return pid


def become(command: Sequence[str]) -> NoReturn:
    """Replace this process with the job, which then has no watcher at all."""
    restore_signals_that_python_ignores()
    failure = StartError(command[0], _execute(list(command), original_environment()))
    print(f"firstfault: {failure}", file=sys.stderr)
    sys.exit(failure.code)


def _become(
    command: Sequence[str], env: Mapping[str, str], outputs: Mapping[int, int], inherited: Inheritance, failure: int
) -> NoReturn:
    number = errno.EINVAL
    try:
        for target, replacement in outputs.items():
            os.dup2(replacement, target)
        _restore_signals(inherited)
        number = _execute(list(command), env)
    finally:
        try:
            os.write(failure, b"%d" % number)
        finally:
            os._exit(126)


def _restore_signals(inherited: Inheritance) -> None:
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    restore_signals_that_python_ignores()
    if inherited.ignores_children:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, inherited.mask)


def _execute(command: list[str], env: Mapping[str, str]) -> int:
    """Search `PATH` and replace this process. Returns the error number when nothing could be run."""
    name = command[0]
    if not name:
        return errno.ENOENT
    if "/" in name:
        return _execute_file(name, command, env)
    candidates = (os.path.join(folder or ".", name) for folder in os.get_exec_path(env))
    errors = [_execute_file(path, command, env) for path in candidates if os.path.isfile(path)]
    return errors[0] if errors else errno.ENOENT


def _execute_file(path: str, command: list[str], env: Mapping[str, str]) -> int:
    # Not `os.execvpe`: a script with no `#!` line belongs to the shell.
    try:
        try:
            os.execve(path, command, env)
        except OSError as error:
            if error.errno != errno.ENOEXEC or _is_binary(path):
                raise
            os.execve("/bin/sh", ["sh", path, *command[1:]], env)
    except OSError as error:
        return error.errno or errno.EINVAL


def _is_binary(path: str) -> bool:
    with open(path, "rb") as file:
        return b"\0" in file.readline(128)
