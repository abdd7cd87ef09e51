"""A job that queues work behind a kernel that waits for the host gets as far as it does bare. Further, it hangs."""

import pytest
from recorder.harness import GATHER
from recorder.test_graphs import CAPTURED

BEHIND_THE_HOST = """
    flag = driver.get("cuMemAllocHost", 4)
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
    spin(flag)
    for _ in range({count}):
        {work}
    ctypes.c_int.from_address(flag).value = 1
    gpu.synchronize()
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    show((getenv(b"CUDA_SCALE_LAUNCH_QUEUES") or b"").decode())
"""


@pytest.mark.parametrize(
    ("marks", "scale", "count", "work"),
    [
        ("auto", None, 1019, "fail(0), driver.cuLaunchHostFunc(0, callback, None)"),
        ("all", "2x", 2043, "add()"),
        ("auto", "4x", 4091, "fail(0)"),
    ],
)
def test_marks_leave_the_job_its_places(bench, marks, scale, count, work):
    result = bench.run(BEHIND_THE_HOST.format(count=count, work=work), marks=marks, CUDA_SCALE_LAUNCH_QUEUES=scale)
    assert (result.code, result.stderr, result.printed) == (0, "", scale or "")


BLOCKERS = """
    import functools
    ctypes.c_int.from_address(flag := driver.get("cuMemAllocHost", 4)).value = 1
    stream = gpu.stream()
    with gpu.capture(stream) as graph:
        gather(good, 2, 10, stream=stream), spin(flag, stream=stream), gather(good, 2, 10, stream=stream)
    gpu.synchronize(), graph.instantiate()
    blockers = {
        "kernel": lambda: spin(flag, stream=stream),
        "collective": lambda: gpu.kernel("ncclDevKernel_AllReduce_Sum_f32", "spin")(flag, stream=stream),
        "value": lambda: driver.cuStreamWaitValue32(stream, flag, 1, 0),
        "host function": lambda: driver.cuLaunchHostFunc(stream, callback, None),
        "graph": lambda: graph.launch(stream),
        "foreign event": lambda: driver.cuStreamWaitEvent(stream, driver.get("cuEventCreate", 0), 0),
    }
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
    edge = functools.partial(ctypes.CDLL("libfirstfault_proxy.so").firstfault_step_edge, 0, None, bytes(32), True)

    def marks_from(*calls):
        gpu.record(stream)  # Or a mark could go ahead of the blocker, where it does no harm.
        before = gpu.count("marks_queued")
        for call in calls:
            call()
        return gpu.count("marks_queued") - before

    def work():
        gather(good, 2, 10), add(), gpu.record(stream), add(), edge(), add(), gpu.synchronize(0)

    def join():
        add(stream=stream), gpu.wait(0, on=stream), gpu.synchronize(0)

    show({name: (marks_from(block, work, join), marks_from(work)) for name, block in blockers.items()})
"""


def test_in_a_short_queue_no_mark_stands_behind_work_that_may_wait_for_the_host(bench):
    for blocker, (behind, afterwards) in bench.run(BLOCKERS, marks="auto", variant="12.2").printed.items():
        assert (blocker, behind, afterwards > 0) == (blocker, 0, True)


def test_a_short_queue_costs_pytorchs_own_kernels_nothing(bench):
    bench.run("    spin(good), gpu.synchronize()" + GATHER, marks="auto", variant="12.2").assert_exact()


def test_a_graph_that_may_wait_keeps_its_inner_marks(bench):
    replayed = """
    graph.launch(stream), gpu.synchronize()
    gpu.array([1, 99], at=indices, stream=stream)
    graph.launch(stream), gpu.synchronize()
    """
    script = CAPTURED.replace("add(", "fail(0, ") + replayed
    result = bench.run(script, marks="auto", variant="12.2")
    result.assert_not_misled()
    assert len(result.suspects) <= 2


def test_a_short_queue_is_all_the_jobs_and_the_report_says_why_it_lists_more(bench):
    script = BEHIND_THE_HOST.format(count=1019, work="fail(0)")
    script += "    fail(0), add()\n    gpu.kernel(ADD, 'store')(WILD)  # FAULT\n    gpu.synchronize()"
    result = bench.run(script, marks="auto", variant="12.2")
    result.assert_not_misled()
    assert "could not be enlarged" in " ".join(result.finding["notes"])
