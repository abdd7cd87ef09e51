import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest

NEW_PID_NAMESPACE = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.mark.parametrize("code", [0, 3, 255])
def test_the_exit_code_is_the_jobs(bench, code):
    assert bench.run(["sh", "-c", f"exit {code}"]) == (code, b"", b"")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGPIPE, signal.SIGSEGV])
def test_a_job_killed_by_a_signal_is_followed_by_the_same(bench, number):
    assert bench.run(["sh", "-c", f"ulimit -c 0; kill -{number} $$"]) == (-number, b"", b"")
    assert (bench.ending()["signal"], bench.ending()["forwarded"]) == (number, [])


def test_the_supervisor_writes_no_core(bench):
    def dumps_core(start):
        most = resource.getrlimit(resource.RLIMIT_CORE)[1]
        process = start(cwd=bench.folder, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
        return os.WCOREDUMP(os.waitpid(process.pid, 0)[1])

    if not dumps_core(lambda **options: bench.start_bare(["sh", "-c", "kill -ABRT $$"], **options)):
        pytest.skip("this machine writes no cores")
    assert not dumps_core(lambda **options: bench.start(["sh", "-c", "kill -ABRT $$"], **options))


@pytest.mark.parametrize(
    ("name", "code", "line"),
    [
        ("no-such-command", 127, "no-such-command: command not found"),
        ("two\nlines", 127, r"'two\nlines': command not found"),
        ("", 127, "'': command not found"),
        ("./absent", 127, "./absent: No such file or directory"),
        ("./plain", 126, "./plain: Permission denied"),
        ("./foreign", 126, "./foreign: Exec format error"),
        ("./orphan", 127, "./orphan: its interpreter was not found"),
        ("./", 126, "./: Is a directory"),
    ],
)
def test_a_command_that_cannot_run_gets_one_line(bench, name, code, line):
    for file, mode, content in [("plain", 0o644, "true"), ("foreign", 0o755, "\0\0"), ("orphan", 0o755, "#!/absent")]:
        (bench.folder / file).write_text(content)
        (bench.folder / file).chmod(mode)
    assert bench.run([name], cwd=bench.folder) == (code, b"", f"firstfault: {line}\n".encode())
    assert bench.ending()["files"] == []


def test_a_script_without_an_interpreter_line_runs_in_the_shell(bench):
    (bench.folder / "script").write_text('echo "$1"')
    (bench.folder / "script").chmod(0o755)
    assert bench.run(["script", "a b"], env={"PATH": str(bench.folder)}) == (0, b"a b\n", b"")


def inherit_oddities():
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])


@pytest.mark.parametrize("prepare", [None, inherit_oddities])
def test_signal_dispositions_and_mask_are_as_inherited(bench, prepare):
    command = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    bare = bench.run(command, bare=True, preexec_fn=prepare)
    assert b"SigIgn" in bare[1]
    assert bench.run(command, preexec_fn=prepare) == bare


@pytest.mark.parametrize("locale", [[], ["LC_CTYPE=C"], ["LC_CTYPE=C.UTF-8"]])
def test_the_environment_is_as_inherited(bench, locale):
    launcher = ["env", "-i", *locale, os.fsdecode(b"ODD=\xff")]
    assert bench.run([*launcher, *bench.prefix, "env"], bare=True) == bench.run([*launcher, "env"], bare=True)


@pytest.mark.parametrize("redirection", ["7</dev/null", "<&-", ">&-", "<&- >&- 2>&-"])
def test_the_job_has_just_the_descriptors_that_were_inherited(bench, redirection):
    def descriptors(*prefix):
        probe = "import os,sys; r=[n for n in range(64) if os.path.lexists(f'/proc/self/fd/{n}')]; "
        probe += "open(sys.argv[1],'w').write(repr(r))"
        command = [*prefix, sys.executable, "-S", "-c", probe, str(bench.folder / "seen")]
        assert bench.run(["sh", "-c", f'exec "$@" {redirection}', "sh", *command], bare=True)[0] == 0
        return (bench.folder / "seen").read_text()

    assert descriptors(*bench.prefix) == descriptors()


def test_a_pipe_that_the_job_closes_is_seen_to_end(bench):
    ours, theirs = os.pipe()
    job = [sys.executable, "-S", "-c", f"import os; os.write({theirs}, b'ready'); os.close({theirs}); os.read(0, 1)"]
    supervisor = bench.start(job, stdin=subprocess.PIPE, pass_fds=[theirs])
    os.close(theirs)
    with open(ours, "rb") as pipe:
        assert (pipe.read(), supervisor.poll()) == (b"ready", None)


def test_no_process_is_left_behind(bench, puppet):
    supervisor = bench.start(puppet.command)
    puppet.receive()
    puppet.do("print('ready', flush=True)")
    bench.reader(supervisor.stdout).until(b"ready")
    relay = bench.relay_of(supervisor)
    puppet.order("sys.exit()")
    assert supervisor.wait() == 0
    assert not relay.is_running()


def test_as_pid_1_it_reaps_orphans_and_reports_a_signal_as_a_shell_would(bench, puppet):
    if subprocess.run(["sh", "-c", '"$@" true', "sh", *NEW_PID_NAMESPACE], capture_output=True).returncode:
        pytest.skip("no PID namespaces here")
    outer = bench.start_bare([*NEW_PID_NAMESPACE, *bench.prefix, *puppet.command])
    puppet.receive()
    orphan = puppet.do("result = int(__import__('subprocess').getoutput('sleep 100 >/dev/null 2>&1 & echo $!'))")
    assert puppet.do(f"result = open('/proc/{orphan}/stat').read().split()[3]") == "1"
    puppet.do(f"os.kill({orphan}, 9)")
    bench.eventually(lambda: not puppet.do(f"result = os.path.exists('/proc/{orphan}')"))
    psutil.Process(outer.pid).children()[0].terminate()
    assert outer.wait() == 128 + signal.SIGTERM


def test_without_a_folder_the_output_is_only_passed_on(bench):
    program = """
import os
from firstfault.watcher.job.supervisor import Job
job = Job(["sh", "-c", "echo out; exit 4"], os.environ, output_dir=None)
print(job.wait().code, job.output_files(), job.capture_problem())
"""
    assert bench.run([sys.executable, "-c", program], bare=True) == (0, b"out\n4 [] None\n", b"")
