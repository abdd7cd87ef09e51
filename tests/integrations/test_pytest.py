"""`pytest --firstfault`, in a real pytest."""

import json
import sys
from xml.etree import ElementTree

import pytest
from recorder.harness import FIRSTFAULT

SUITE = """
    import pytest
    from cuda.prelude import *

    def test_before():
        gather(good, 2, 10)

    def test_poisons():
        gather(bad, 2, 10)  # FAULT

    def test_launches_and_notices():
        gather(good, 2, 10)
        gpu.synchronize()

    @pytest.fixture
    def ready():
        gpu.synchronize()

    def test_fixture(ready):
        pass

    def test_wraps_it():
        try:
            gpu.synchronize()
        except CudaError as error:
            raise ValueError("no result") from error

    def test_has_its_own_bug():
        assert "apples" == "pears"

    @pytest.mark.xfail
    def test_expected():
        gpu.synchronize()
"""


def run_pytest(bench, suite, *options, under=()):
    bench.script("import cuda.prelude", "conftest.py")
    bench.script(suite, "test_suite.py")
    # Other plugins only cost time, so ours is asked for by its entry point.
    plugins = ["-p", "firstfault", *(["-p", "xdist.plugin"] if "-n" in options else [])]
    # xdist makes a temporary folder. In the shared place, that would go on to delete those of earlier test runs.
    private = ["-p", "no:cacheprovider", "--basetemp=.temporary"]
    command = [*under, sys.executable, "-m", "pytest", *plugins, *private, *options]
    return bench.finish(bench.spawn(command, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, COLUMNS=120))


def record(bench, suite, *options):
    return run_pytest(bench, suite, "--firstfault", "--firstfault-dir=recording", *options)


def assert_blames_the_passing_test(result):
    out = result.stdout
    assert result.code == 1
    assert "test_suite.py::test_poisons poisoned the CUDA context.\n" in out, out
    assert "first fault: index out of range (confirmed)" in out and "│ gather(bad, 2, 10)  # FAULT" in out
    assert "3 later failures are symptoms: test_suite.py::test_launches_and_notices, " in out
    assert "1 failed, 2 passed, 1 xfailed, 3 failed as symptoms" in out
    assert "'apples' == 'pears'" in out and "_ test_wraps_it _" not in out


@pytest.mark.parametrize("options", [(), ("-s",), ("-n", "2", "--dist=loadfile")], ids=["captured", "-s", "xdist"])
def test_it_names_a_test_that_passed_and_folds_only_the_symptoms(bench, options):
    result = record(bench, SUITE, "--junitxml=junit.xml", "--firstfault-on-report=cat >> told", *options)
    assert_blames_the_passing_test(result)
    result.assert_exact()
    assert result.launches[0]["notes"] == [{"name": "test", "value": "test_suite.py::test_poisons"}]
    assert "first fault" not in result.stderr
    assert json.loads((bench.folder / "told").read_text())["findings"][0]["launches"] == result.launches
    totals = ElementTree.parse(bench.folder / "junit.xml").find("testsuite").attrib
    assert (totals["failures"], totals["errors"]) == ("3", "1")


def test_it_works_under_run(bench):
    under = [*FIRSTFAULT, "run", "--dir", "recording", "--marks", "all", "--"]
    result = run_pytest(bench, SUITE, "--firstfault", under=under)
    assert_blames_the_passing_test(result)
    result.assert_exact()


def test_the_test_that_faulted_keeps_its_traceback_and_its_own_notes(bench):
    suite = """
    import firstfault
    from cuda.prelude import *

    def test_earlier():
        firstfault.note(stale=1)

    def test_faults():
        firstfault.note(case=2)
        gather(bad, 2, 10)
        gpu.synchronize()
    """
    out = record(bench, suite).stdout
    assert "test_suite.py::test_faults poisoned" in out and "_ test_faults _" in out
    assert "noted: test=test_suite.py::test_faults, case=2\n" in out
    assert "1 failed, 1 passed in" in out


@pytest.mark.parametrize("options", [(), ("-n", "1")], ids=["alone", "xdist"])
def test_a_fault_that_no_test_notices_is_found_at_the_end(bench, options):
    suite = """
    import pytest
    from cuda.prelude import *

    @pytest.fixture
    def untidy():
        yield
        gather(bad, 2, 10)

    def test_last(untidy):
        pass
    """
    result = record(bench, suite, *options)
    assert result.code == 0
    assert result.stdout.count("test_suite.py::test_last (teardown) poisoned the CUDA context.") == 1, result.stdout


def test_without_marks_it_lists_the_tests_and_picks_none(bench):
    out = record(bench, SUITE, "--firstfault-marks=off").stdout
    assert "One of these poisoned the CUDA context: test_suite.py::test_before, test_suite.py::test_poisons" in out


@pytest.mark.parametrize("options", [(), ("-n", "1")], ids=["alone", "xdist"])
def test_when_the_process_dies_of_the_fault_the_watcher_reports(bench, options):
    suite = """
    from cuda.prelude import *

    def test_dies():
        gather(bad, 2, 10)
        code(gpu.synchronize)
        os._exit(3)
    """
    result = record(bench, suite, *options)
    assert "first fault: index out of range" in result.stderr and "test=test_suite.py::test_dies" in result.stderr


def test_ordinary_failures_are_left_alone(bench):
    result = run_pytest(bench, "def test_fails(): raise RuntimeError('CUDA error: made up')", "--firstfault")
    assert (result.code, result.stderr) == (1, "")
    assert "1 failed in" in result.stdout and "= firstfault =" not in result.stdout
    assert not (bench.folder / "firstfault-runs").exists()


def test_too_late_it_says_so_and_the_tests_run(bench):
    result = run_pytest(bench, "def test_fine(): pass", "--firstfault", "-p", "cuda.prelude")
    assert result.code == 0
    assert "already loaded. A plugin imported the framework first: use `firstfault run pytest" in result.stdout


def test_when_off_it_imports_only_itself(bench):
    script = """
    import __future__, json, sys
    before = set(sys.modules)
    import firstfault.integrations.pytest_plugin
    print(json.dumps(sorted(set(sys.modules) - before)))
    """
    ours = ["firstfault", "firstfault.integrations", "firstfault.integrations.pytest_plugin"]
    assert [name for name in bench.python(script).printed if "firstfault" in name] == ours
    suite = """
    import json, sys
    def test_modules():
        print(json.dumps(sorted(name for name in sys.modules if name.startswith("firstfault"))), file=sys.stderr)
    """
    assert json.loads(run_pytest(bench, suite, "-s").stderr) == ours
