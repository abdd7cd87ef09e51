"""The preloaded library: a process ends exactly as it does without it, and says where it was."""

import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from recorder.harness import missing, python
from sources.crashes.catching import catch, execute, preloaded, tag
from standin.build import COMPILER

from firstfault.agent.proxy import PRELOAD
from firstfault.sources.crashes import findings as reading
from firstfault.watcher.environment import library_folder


@pytest.mark.parametrize(
    ("handler", "crash", "line", "words"),
    [
        ("none", "null", "NULL", "SIGSEGV in null: it followed a null pointer (address 0x10)"),
        ("chain", "null", "NULL", "null pointer (address 0x10)"),
        ("reset", "null", "NULL", "null pointer (address 0x10)"),
        ("once", "null", "NULL", "null pointer (address 0x10)"),
        ("give-up", "null", "NULL", "null pointer (address 0x10)"),
        ("none", "thread", "NULL", "null pointer"),
        ("none", "together", "NULL", "null pointer"),
        ("none", "overflow", "OVERFLOW", "its stack overflowed"),
        ("chain", "overflow", "OVERFLOW", "its stack overflowed"),
        ("none", "smash", "SMASH", "null pointer"),
        ("none", "call", "CALL", "it called 0x10, where there is no code"),
        ("chain", "call", "CALL", "it called 0x10, where there is no code"),
        ("reset", "call", "CALL", "it called 0x10, where there is no code"),
        ("reset", "raise", "RAISE", "it raised that signal itself"),
        ("none", "abort", "ABORT", "SIGABRT in main: it raised that signal itself"),
        ("chain", "abort", "ABORT", "SIGABRT in main"),
        ("recover", "abort", "ABORT", "SIGABRT in main"),
        ("none", "assert", "ASSERT", "SIGABRT in main"),
        ("none", "raise", "RAISE", "it raised that signal itself"),
        ("none", "free", "FREE", "found its memory corrupted"),
        ("none", "bus", "BUS", "a mapped file has no page"),
        ("none", "trap", "TRAP", "in main"),
    ],
)
def test_a_crash_is_placed_and_ends_the_process_as_before(crasher, handler, crash, line, words):
    ending, (caught,) = catch([crasher, handler, crash])
    assert ending == execute([crasher, handler, crash])
    assert signal.Signals[caught.fatal_signal] == -ending[0]
    finding = reading.finding_of([caught], "likely")
    assert (finding.cause, tag(finding.site)) == ("native-crash", line)
    assert words in finding.summary
    assert not [frame for frame in caught.native if "libutil.so.01" in frame.file]
    assert caught.is_main_thread == (crash not in ("thread", "together"))
    assert not reading.relays_an_error(caught)


@pytest.mark.parametrize(
    "how",
    [
        "recover nothing",
        "leave null",
        "ignore raise",
        "once raise",
        "none dispositions",
        "once dispositions",
        "reset dispositions",
        "none no-files",
    ],
)
def test_what_is_not_reported_is_unchanged_too(crasher, how):
    assert catch([crasher, *how.split()]) == (execute([crasher, *how.split()]), [])


@pytest.mark.parametrize("handler", ["none", "chain"])
def test_a_signal_from_another_process_is_no_crash(crasher, handler):
    (status, _, _), (caught,) = catch([crasher, handler, "sent"])
    assert status == -signal.SIGSEGV
    assert caught.sender not in (None, caught.pid)
    assert reading.finding_of([caught], "likely").cause == "preempted"


def test_a_sent_signal_that_a_handler_raises_again_is_not_taken_for_a_fault(crasher):
    _, (caught,) = catch([crasher, "reset", "sent"])
    assert reading.is_of_unknown_origin(caught)


def test_a_held_loader_lock_does_not_keep_the_process_alive(crasher):
    (status, _, _), (caught,) = catch([crasher, "none", "locked"])
    assert (status, caught.signal, caught.cut_short) == (-signal.SIGSEGV, "SIGSEGV", True)


def test_a_program_that_the_loader_was_given_has_its_own_names(crasher):
    loader = re.search(rb"/lib[\w/]*/ld-linux[\w.-]+", Path(crasher).read_bytes())[0].decode()
    _, (caught,) = catch([loader, crasher, "none", "null"])
    assert (caught.program, tag(caught.native[0])) == (crasher, "NULL")


def test_without_a_watcher_the_process_just_dies(crasher):
    assert execute([crasher, "none", "watchdog"], preloaded("gone")) == (-signal.SIGABRT, "", "")


def notes_of(core):
    """The signal's number, code and address, and the program counter's place in its page."""
    data = core.read_bytes()
    info = struct.unpack_from("<i4xi4xQ", data, data.index(b"IGISCORE\0") + 12)
    status = data.index(b"\1\0\0\0CORE\0") + 12
    return info, struct.unpack_from("<Q", data, status + 112 + 8 * (16 if data[18:19] == b">" else 32))[0] % 4096


def test_the_core_file_shows_the_crash_itself(crasher, tmp_path):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    if pattern[0] in "|/@" or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("this machine does not leave core files in the working directory")
    for name, run in {"bare": execute, "watched": catch}.items():
        (tmp_path / name).mkdir()
        run([crasher, "none", "null", "core"], folder=tmp_path / name)
    bare, watched = (notes_of(next((tmp_path / name).iterdir())) for name in ("bare", "watched"))
    assert bare == watched
    assert watched[0] == (signal.SIGSEGV, 1, 16)


PYTHON_JOB = """
import ctypes, faulthandler, os, signal, sys
assert signal.getsignal(signal.SIGSEGV) is signal.SIG_DFL
faulthandler.enable()
os.environ["RANK"] = "3"
def größe():
    ctypes.string_at(0)  # FAULT
größe()  # CALLER
"""


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_python_stack_behind_faulthandler(version, tmp_path):
    (tmp_path / "job.py").write_text(PYTHON_JOB)
    (status, _, stderr), (caught,) = catch([python(version), "-S", tmp_path / "job.py"])
    assert status == -signal.SIGSEGV
    assert "Fatal Python error: Segmentation fault" in stderr
    assert [frame.function for frame in caught.python] == ["string_at", "größe", "<module>"]
    assert [tag(frame) for frame in caught.python[1:]] == ["FAULT", "CALLER"]
    assert (caught.rank, caught.code, reading.site_of(caught)) == (3, 1, caught.python[1])


def test_a_thread_without_python_shows_the_main_one_but_gives_no_site(tmp_path):
    (tmp_path / "job.py").write_text(
        "import ctypes\nlibc, thread = ctypes.CDLL(None), ctypes.c_void_p()\n"
        "libc.pthread_create(ctypes.byref(thread), None, libc.strlen, None) or libc.pause()  # WAIT\n"
    )
    _, (caught,) = catch([sys.executable, "-S", tmp_path / "job.py"])
    assert (caught.python, tag(caught.main_python[0]), reading.site_of(caught)) == ((), "WAIT", None)


def test_a_crash_after_python_has_shut_down():
    _, (caught,) = catch([sys.executable, "-Sc", "import ctypes; c = ctypes.CDLL(None); c.on_exit(c.abort, None)"])
    assert caught.at_exit


def test_an_uncaught_exception_is_placed_at_its_throw(tmp_path):
    source = tmp_path / "throws.cc"
    source.write_text("namespace mine { void load(int) {\n throw 1; // THROW\n} }\nint main() { mine::load(1); }")
    subprocess.run([shutil.which("c++") or missing("c++"), "-g", source, "-o", tmp_path / "throws"], check=True)
    _, (caught,) = catch([tmp_path / "throws"])
    finding = reading.finding_of([caught], "likely")
    assert tag(finding.site) == "THROW"
    assert finding.summary.endswith("SIGABRT in mine::load: nothing caught a C++ exception.")
    assert [frame.function for frame in finding.stacks[0].frames[:2]] == ["__cxa_throw", "mine::load"]


def test_address_sanitizer_still_starts_and_reports(tmp_path):
    (tmp_path / "bad.c").write_text("int main(int count, char **all) { return *(int *)(long)count; }")
    if subprocess.run([COMPILER, "-fsanitize=address", tmp_path / "bad.c", "-o", tmp_path / "bad"]).returncode:
        missing("AddressSanitizer")
    # A job's script often sets options of its own.
    (status, _, stderr), _ = catch(["env", "ASAN_OPTIONS=symbolize=0", tmp_path / "bad"])
    assert (status, "AddressSanitizer: SEGV on unknown address" in stderr) == (1, True), stderr


def test_the_library_loads_beside_any_libc():
    """A symbol version that a container's libc lacks would stop every program in it."""
    library = library_folder({}) / PRELOAD
    listing = execute([shutil.which("readelf") or missing("readelf"), "-dW", "--dyn-syms", library])[1]
    assert "GLIBC" not in listing
    assert re.findall(r"Shared library: \[(.*)\]", listing) == ["libc.so.6", "libdl.so.2"]
    assert not re.search(r"UND (?:_dl_find_object|__isoc23)", listing)
    exported = re.findall(r"(?m)GLOBAL +DEFAULT +\d+ (\w+)$", listing)
    others = sorted(name for name in exported if not name.startswith(("dladdr", "exec", "fexecve", "posix_spawn")))
    assert others == ["__asan_default_options", "__gmon_start__", "__sysv_signal", "sigaction", "signal"]
