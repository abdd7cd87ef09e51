"""The preloaded library reaches every program that can load it, and none that can't ever hears of it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from recorder.harness import GATHER, missing

from firstfault.agent.proxy import PRELOAD, PRELOAD_LINK
from firstfault.watcher.environment import library_folder, recording_environment

FOLDER = str(library_folder({}))
WAYS_TO_START = 10


def watched(command, **settings):
    environment = recording_environment({"PATH": os.environ["PATH"]}, "nobody", "off") | settings
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_large_and_strictly_aligned_static_tls(bench):
    library = bench.compile("static_tls.c", "-shared", "-fPIC", output="libtls.so")
    assert watched(["env", f"LD_PRELOAD={library}", "echo", "ran"]) == "ran\n"


def test_a_thread_keeps_all_its_stack(bench):
    program = bench.compile("stack_room.c")
    assert watched([program]) == subprocess.getoutput(str(program)) + "\n"


def test_where_our_file_is_absent_the_systems_library_stands_in():
    mapped = watched(["cat", "/proc/self/maps"], LD_LIBRARY_PATH="/absent/in/this/container")
    assert "/libutil" in mapped and FOLDER not in mapped


def test_a_32_bit_program():
    if not (loader := Path("/lib/ld-linux.so.2")).exists():
        missing("a 32-bit libc") if os.uname().machine == "x86_64" else pytest.skip("no 32-bit programs here")
    assert "GNU C Library" in watched([loader, loader.resolve().with_name("libc.so.6")])


def test_variables_that_the_job_replaces_get_our_entries_back(bench):
    printed = watched([bench.compile("starter.c"), shutil.which("printenv"), "printenv"])
    assert printed == f"libm.so.6:{PRELOAD_LINK}\n/theirs:{FOLDER}\n" * WAYS_TO_START


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_script_sees_the_variables_as_they_were_and_its_programs_get_ours(shell):
    script = 'echo "${LD_PRELOAD-unset} ${LD_LIBRARY_PATH-unset}"; printenv LD_PRELOAD'
    assert watched([shell, "-c", script]) == f"unset unset\n{PRELOAD_LINK}\n"
    assert watched([shell, "-c", script], LD_LIBRARY_PATH=f"/theirs:{FOLDER}") == f"unset /theirs\n{PRELOAD_LINK}\n"


def test_an_environment_that_the_job_empties_stays_empty():
    assert watched(["env", "-i", "env"]) == ""


def test_a_privileged_program_says_nothing_whoever_starts_it(bench):
    """This Python doesn't have the library, so it passes the variables on as a static launcher does."""
    program = Path(shutil.copy(shutil.which("printenv"), bench.folder / "privileged"))
    groups = [65534] if os.getuid() == 0 else [group for group in os.getgroups() if group != os.getgid()]
    if not groups:
        pytest.skip("this user has only one group")
    os.chown(program, -1, groups[0])
    program.chmod(0o2755)
    assert watched([program, "FIRSTFAULT_WATCHER"]) == "nobody\n"


@pytest.mark.parametrize("has_cache", [True, False])
def test_where_the_installation_takes_no_link_it_is_made_elsewhere(bench, has_cache):
    libraries = shutil.copytree(FOLDER, bench.folder / "lib", ignore=lambda *_: [PRELOAD_LINK])
    (libraries / PRELOAD_LINK).mkdir()
    cache = bench.folder / "cache" if has_cache else libraries / PRELOAD
    program = bench.compile("linked.c", bench.driver())
    bench.run([program], FIRSTFAULT_LIBRARIES=libraries, XDG_CACHE_HOME=cache).assert_exact()
    assert len(list(bench.folder.glob(f"cache/firstfault/*/{PRELOAD_LINK}"))) == has_cache
    assert not list(bench.recording.rglob(PRELOAD_LINK))


def test_a_library_is_found_by_the_address_of_a_watched_function(bench):
    script = """
    found = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(ctypes.CDLL("libcuda.so.1").cuLaunchKernel, found)
    show([found[0].decode(), found[2].decode()])
    """
    assert bench.run(script).printed == [str(bench.driver()), "cuLaunchKernel"]


def test_a_job_that_replaces_its_preloads_is_recorded(bench):
    bench.run(["env", "LD_PRELOAD=libm.so.6", bench.compile("linked.c", bench.driver())]).assert_exact()


def test_a_python_is_recorded_behind_a_launcher_that_we_cannot_follow(bench):
    """libc's `system` starts its shell by a way of its own."""
    launch = "import os, sys; os.environ['LD_LIBRARY_PATH'] = sys.argv[1]; exit(os.system(' '.join(sys.argv[2:])) >> 8)"
    bench.run([sys.executable, "-c", launch, bench.driver().parent, *bench.job(GATHER)]).assert_exact()


def test_the_jobs_own_settings_stay_in_force_also_under_a_second_run():
    environment = {"LD_PRELOAD": "liba.so libb.so", "LD_LIBRARY_PATH": ":/a", "ASAN_OPTIONS": "detect_leaks=0"}
    for _ in range(2):
        environment = recording_environment(environment, "nobody", "off")
    assert environment["LD_PRELOAD"] == f"liba.so libb.so:{PRELOAD_LINK}"
    assert environment["LD_LIBRARY_PATH"] == f":/a:{FOLDER}"
    assert environment["ASAN_OPTIONS"] == "verify_asan_link_order=0:detect_leaks=0"
