"""`firstfault run` as a user meets it: the job can't tell, and a failure of ours costs one line."""

import re
import shutil
import signal
import stat
import sys

import pytest
from recorder.harness import GATHER, eventually, python

from firstfault.agent.proxy import PRELOAD, PROXY
from firstfault.recording import SUFFIX, layout, snapshot
from firstfault.watcher.environment import library_folder

HEALTHY = "add(), gpu.synchronize(), show('done')"


def assert_ran_and_said(result, words):
    assert (result.code, result.printed) == (0, "done"), result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("firstfault: ") and words in line


def test_a_healthy_job_has_its_own_input_output_and_arguments(bench):
    command = bench.job("""
        add(), gpu.synchronize()
        os.write(1, sys.stdin.buffer.read() + repr(sys.argv[1:]).encode()), os.write(2, b"warning\\r\\x1b[0mno newline")
    """)
    job = bench.start([*command, "--marks", "", "--", "a b"], marks="auto", keep=False)
    job.stdin.buffer.write(bytes(range(256))), job.stdin.close()
    assert job.stdout.buffer.read() == bytes(range(256)) + b"['--marks', '', '--', 'a b']"
    assert job.stderr.buffer.read() == b"warning\r\x1b[0mno newline"
    assert job.wait() == 0
    assert not (bench.folder / "firstfault-runs").exists()


def test_a_fault_without_a_named_folder_leaves_a_private_one(bench):
    result = bench.run(GATHER, keep=False)
    (bench.recording,) = (bench.folder / "firstfault-runs").iterdir()
    assert str(bench.recording) in result.stderr
    assert stat.S_IMODE(bench.recording.stat().st_mode) == 0o700
    bench.explain().assert_exact()


def test_the_files_in_a_named_folder_are_private(bench):
    bench.run(GATHER, keep=False, FIRSTFAULT_DIR=bench.recording).assert_exact()
    assert {path.name for path in bench.recording.rglob("*") if path.stat().st_mode & 0o077} == set()


def test_a_job_that_clears_its_output_folder_is_still_reported_there(bench):
    result = bench.run("    import shutil; shutil.rmtree('recording', ignore_errors=True)" + GATHER)
    assert result.finding["cause"] == "index-out-of-range"
    assert "incomplete" not in result.stderr
    bench.explain().assert_exact()


def test_a_healthy_run_in_a_named_folder_is_explained_as_healthy(bench):
    bench.run(HEALTHY).assert_healthy()
    explained = bench.explain()
    assert (explained.code, explained.report["outcome"]) == (0, "healthy")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1], ids=lambda number: number.name)
def test_a_job_that_handles_a_signal_gets_it_once_and_ends_as_it_likes(bench, number):
    job = bench.start(f"""
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number}, signal.SIGUSR2])
        add(), show("ready")
        show(signal.sigwait([{number}]))
        signal.sigwait([signal.SIGUSR2])
        sys.exit(40 + len(signal.sigpending()))
    """)
    job.stdout.readline()
    job.send_signal(number)
    assert int(job.stdout.readline()) == number
    job.send_signal(signal.SIGUSR2)
    assert bench.finish(job).code == 40


def test_a_job_that_is_stopped_from_outside_is_called_preempted(bench):
    job = bench.start("add(), wait_for_test()")
    job.stdout.readline(), job.terminate(), job.wait()
    result = bench.finish(job)
    assert (result.code, result.finding["cause"]) == (-signal.SIGTERM, "preempted")


def test_the_jobs_python_needs_no_firstfault_and_keeps_its_own_start_up(bench):
    (bench.packages / "sitecustomize.py").write_text("import builtins; builtins.customised = __name__")
    script = """
        from importlib.util import find_spec
        show([customised, sys.modules["sitecustomize"].__file__, sys.path, bool(find_spec("firstfault"))])
    """
    command = bench.job(script, python("3.13"))
    bare, watched = bench.finish(bench.spawn(command)), bench.run(command)
    watched.assert_healthy()
    assert watched.printed == bare.printed and not watched.printed[-1]


def test_an_isolated_python_still_gets_its_line(bench):
    bench.source.write_text(
        f"import sys; sys.path.append({str(bench.packages)!r})\nfrom cuda.prelude import *\n"
        "fail(700)  # FAULT\ngpu.synchronize()"
    )
    bench.run([sys.executable, "-IS", bench.source]).assert_exact()


def test_a_thread_with_the_smallest_stack_is_recorded(bench):
    bench.run("""
        def launch():
            fail(700)  # FAULT
            gpu.synchronize()
        threading.stack_size(max(32 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
        in_threads(launch)
    """).assert_exact()


def test_disabled_it_becomes_the_job(bench):
    job = bench.start("show([os.getpid(), 'LD_PRELOAD' in os.environ]), fail(700)", FIRSTFAULT_DISABLE=1)
    result = bench.finish(job)
    assert (result.printed, result.stderr, bench.recording.exists()) == ([job.pid, False], "", False)


def test_a_preload_that_does_not_load_is_never_shown_to_the_job(bench, libraries):
    (libraries / PRELOAD).write_text("not a library")
    result = bench.run(GATHER, FIRSTFAULT_LIBRARIES=libraries)
    result.assert_exact()
    assert "ld.so" not in result.stderr


def test_an_installation_without_the_recorder(bench):
    assert_ran_and_said(bench.run(HEALTHY, FIRSTFAULT_LIBRARIES=bench.folder), "not recorded")
    assert bench.explain().report["outcome"] == "unknown"


def test_a_proxy_that_needs_a_newer_glibc_leaves_the_job_its_driver(bench, libraries):
    proxy = libraries / PROXY
    proxy.write_bytes(proxy.read_bytes().replace(b"GLIBC_2.17\0", b"GLIBC_9.17\0"))
    result = bench.run(HEALTHY, FIRSTFAULT_LIBRARIES=libraries)
    assert (result.code, result.printed, result.report["findings"]) == (0, "done", []), result.stderr
    assert re.search(r"Process \d+ is unrecorded: the recorder could not load \(.*GLIBC_9.17", str(result.report))


def test_a_folder_that_cannot_be_made(bench):
    bench.recording.write_text("a file is in the way")
    bench.recording /= "run"
    assert_ran_and_said(bench.run(HEALTHY, TMPDIR=bench.folder), "can't be written")


@pytest.mark.parametrize("module", ["firstfault.watcher.watch", "firstfault.explanation"])
def test_a_bug_of_ours(bench, module):
    broken = f"import sys; sys.modules[{module!r}] = None; from firstfault.cli import main; main()"
    command = [sys.executable, "-c", broken, "run", "--dir", bench.recording, *bench.job(HEALTHY)]
    assert_ran_and_said(bench.finish(bench.spawn(command)), module)


def test_the_watchers_own_thread_limit_is_not_handed_on(bench):
    tell = "printenv OPENBLAS_NUM_THREADS > told; true"
    job = "show(os.environ['OPENBLAS_NUM_THREADS']), fail(700), gpu.synchronize()"
    assert bench.run(job, OPENBLAS_NUM_THREADS=7, FIRSTFAULT_ON_REPORT=tell).printed == "7"
    assert (bench.folder / "told").read_text() == "7\n"


def test_a_watcher_that_hangs_holds_the_job_only_briefly(bench):
    job = bench.start("wait_for_test(), fail(700), show(code(gpu.synchronize))")
    job.stdout.readline()
    eventually(lambda: list(bench.recording.rglob(f"*{SUFFIX}")), "the recording")
    job.send_signal(signal.SIGSTOP)
    print(file=job.stdin, flush=True)
    assert job.stdout.readline() == "700\n"
    job.send_signal(signal.SIGCONT)
    assert bench.finish(job).finding["cause"] == "illegal-memory-access"


@pytest.mark.extra
def test_a_recording_stays_under_the_cap_when_every_table_is_full(bench):
    """Random names and arguments, which no compression shrinks, wrap both arenas."""
    result = bench.run("""
        import random
        rng = random.Random(0)
        wide = gpu.kernel("wide", sizes=(4000,))
        for _ in range(4500):
            name = rng.randbytes(2500).decode("latin-1").replace("\\0", " ")
            exec(compile("wide(rng.randbytes(4000))", name, "exec"))
            exec(compile("add()", name[::-1], "exec"))
        for _ in range(33_000):
            add()
        fail(700)  # FAULT
        gpu.synchronize()
    """)
    result.assert_exact()
    (path,) = bench.recording.rglob(f"*{SUFFIX}")
    header = layout.Header.parse(snapshot.decode(path.read_bytes(), path.name).header)
    assert header.names_end > layout.NAMES_SIZE and header.details_end > layout.DETAILS_SIZE
    assert header.sequence > layout.RECORDS
    assert 20 << 20 < path.stat().st_size < snapshot.FILE_LIMIT < 64_000_000


@pytest.fixture
def libraries(bench):
    """A copy of the recorder, for a test to break."""
    return shutil.copytree(library_folder({}), bench.folder / "lib")
