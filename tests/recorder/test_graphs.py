"""A fault inside a CUDA graph is traced to the line that captured its node, and graphs work as they do bare."""

import pytest

from firstfault.recording.facts import Kind
from firstfault.recording.reader import read_recording

CAPTURED = """
    stream, indices = gpu.stream(), gpu.array([1, 2])
    with gpu.capture(stream) as graph:
        gather(good, 2, 10, stream=stream)
        add(stream=stream)
        gather(indices, 2, 10, stream=stream)  # FAULT
        add(stream=stream)
        gather(good, 2, 10, stream=stream)
    gpu.synchronize(), graph.instantiate(), graph.destroy()
"""
REPLAYED = """
    for _ in range(3):
        graph.launch(stream)
    gpu.array([1, 99], at=indices, stream=stream)
    graph.launch(stream)  # REPLAY
    graph.launch(stream)
    gpu.synchronize()
"""


@pytest.mark.parametrize("marks", ["all", "auto"])
def test_a_replay_is_not_misled_by_the_marks_of_the_last(bench, marks):
    result = bench.run(CAPTURED + REPLAYED, marks=marks)
    result.assert_exact()
    assert result.tag(result.launches[0]["replayed_at"]) == "REPLAY"


def test_a_graph_on_a_cuda_11_driver(bench):
    bench.run(CAPTURED + REPLAYED, variant="11.8").assert_exact()


@pytest.mark.extra
def test_sites_outlast_the_rings(bench):
    # Each new code object has a 3 kB name, so the ring of names wraps as well as the ring of records.
    churn = """
    graph.launch(stream), gpu.synchronize()
    for number in range(7000):
        exec(compile("add()", f"{number:03000}", "exec"))
    for _ in range(30_000):
        add()
    gpu.synchronize()
    """
    bench.run(CAPTURED + churn + REPLAYED).assert_exact()


@pytest.mark.parametrize(("order", "guilty"), [("oldest", "side"), ("newest", "main"), ("newest", "side")])
def test_branches_run_side_by_side(bench, order, guilty):
    script = f"""
        main, side = gpu.stream(), gpu.stream()
        with gpu.capture(main) as graph:
            fail(0, stream=main), gpu.wait(side, on=main)
            for stream in (main, side):
                fail(0, stream=stream)
                fail(700 * (stream == {guilty}), stream=stream)  # FAULT
                fail(0, stream=stream)
            gpu.wait(main, on=side), fail(0, stream=main)
        graph.launch(main), gpu.synchronize()
    """
    result = bench.run(script, STANDIN_GRAPH_ORDER=order)
    result.assert_not_misled()
    assert len(result.launches) <= 2


def test_a_large_graph_in_auto_gets_few_marks(bench):
    script = """
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            for layer in range(20):
                for _ in range(30):
                    add(stream=stream)
                if layer == 13:
                    gather(bad, 2, 10, stream=stream)  # FAULT
                gather(good, 2, 10, stream=stream)
        graph.launch(stream)
        show(gpu.count("marks_queued"))
        gpu.synchronize()
    """
    result = bench.run(script, marks="auto")
    result.assert_not_misled()
    assert result.printed < 621 / 32
    assert len(result.launches) <= 3


@pytest.mark.parametrize("how", ["plain", "programmatic"])
def test_a_mark_that_lags_rules_out_only_what_waits_for_it(bench, how):
    # The stand-in runs the oldest node that is ready, so each mark comes as late as it can. One process faults at each.
    script = f"""
        stream, guilty = gpu.stream(), int(sys.argv[1])
        plain = gpu.kernel(ADD, "fail")
        with gpu.capture(stream) as graph:
            for index in range(18):
                kernel = fail if index % 6 == 1 else plain
                kernel(700 * (index == guilty), stream=stream, how={how!r}, grid=(index + 1, 1, 1))
        graph.launch(stream)
        assert gpu.count("marks_between_dependent_launches") == gpu.count("cuGraphAddBatchMemOpNode") == 0
        gpu.synchronize()
    """
    for guilty, suspects in [(4, range(5)), (5, range(2, 11))]:
        result = bench.run([*bench.job(script), str(guilty)], marks="auto")
        assert sorted(launch["grid"][0] - 1 for launch in result.launches) == list(suspects)
        assert result.finding["confidence"] == "likely"


def test_suspects_that_must_share_a_mark_are_neighbours(bench):
    result = bench.run(
        """
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            for layer in range(8):
                gather(bad if layer == 1 else good, 2, 10, stream=stream)  # FAULT
                gather(good, 2, 10, stream=stream)
                for _ in range(6):
                    add(stream=stream)
        graph.launch(stream), gpu.synchronize()
        """,
        marks="auto",
    )
    result.assert_not_misled()
    recording = read_recording(str(next(bench.recording.rglob("*.ffrec"))))
    nodes = recording.decoder.graph(next(each for each in recording.records if each.kind == Kind.GRAPH))
    assert [node.beside for node in nodes if node.slot] == [3] * 4


def test_a_graph_goes_unmarked_where_our_kernel_cannot_be_compiled(bench):
    """Memory operations would take places in the launch queue."""
    script = f'{CAPTURED}    show(gpu.count("cuGraphAddBatchMemOpNode")){REPLAYED}'
    result = bench.run(script, marks="auto", CUDA_DISABLE_PTX_JIT=1)
    result.assert_not_misled()
    assert result.printed == 0


def test_our_kernel_is_not_loaded_behind_anything_that_may_wait_for_the_host(bench):
    """The driver would finish that first. A kernel's name proves nothing, nor does a stream without any."""
    script = """
        flag, graph, other = driver.get("cuMemAllocHost", 4), gpu.graph(), Gpu(1)
        theirs, _ = other.kernel("spin_kernel", "spin"), gpu.use()
        graph.add(fail, 0, after=[graph.add(fail, 0)])
        def behind_a_plain_kernel():
            gpu.kernel(ADD, "spin")(flag, stream=gpu.stream())
        def behind_another_gpu():
            other.use(), theirs(flag)
            event = other.record()
            gpu.use(), driver.cuStreamWaitEvent(gpu.stream(), event, 0)
        def behind_an_unknown_event():
            driver.cuStreamWaitEvent(gpu.stream(), driver.get("cuEventCreate", 0), 0)
        marks = []
        for queue in (behind_a_plain_kernel, behind_another_gpu, behind_an_unknown_event, tuple):
            ctypes.c_int.from_address(flag).value = 0
            queue(), graph.instantiate()
            ctypes.c_int.from_address(flag).value = 1
            add(), gpu.synchronize()
            marks.append(gpu.count("cuGraphAddKernelNode") - 2)
        show(marks)
    """
    assert bench.run(script, marks="auto").printed == [0, 0, 0, 1]


def test_another_thread_cannot_slip_a_waiting_kernel_in_while_ours_is_loaded(bench):
    script = """
        flag, graph = driver.get("cuMemAllocHost", 4), gpu.graph()
        graph.add(fail, 0, after=[graph.add(fail, 0)])
        other = threading.Thread(target=lambda: (gpu.use(), spin(flag)))
        give_it_a_chance = ctypes.CFUNCTYPE(None)(lambda: (other.start(), other.join(0.05)) and None)
        hook = ctypes.c_void_p.in_dll(driver.library, "standin_while_compiling")
        hook.value = ctypes.cast(give_it_a_chance, ctypes.c_void_p).value
        graph.instantiate(), other.join()
        ctypes.c_int.from_address(flag).value = 1
        show(gpu.count("cuGraphAddKernelNode") - 2)
    """
    assert bench.run(script).printed == 1


def test_a_graph_built_node_by_node(bench):
    bench.run("""
        graph = gpu.graph()
        first = graph.add(fail, 0)
        second = graph.add(fail, 700, after=[first])  # FAULT
        graph.add(fail, 0, after=[second])
        graph.launch(), gpu.synchronize()
    """).assert_exact()


@pytest.mark.parametrize("version", [13000, 11080])
def test_an_updated_graph_has_the_new_sites(bench, version):
    script = """
        stream = gpu.stream()
        with gpu.capture(stream) as graph:
            for _ in range(4):
                add(stream=stream)
        with gpu.capture(stream) as changed:
            fail(0, stream=stream), fail(0, stream=stream)
            fail(700, stream=stream)  # FAULT
            fail(0, stream=stream)
        graph.launch(stream), graph.update(changed), graph.launch(stream), gpu.synchronize()
    """
    bench.run(script, JOB_VERSION=version).assert_exact()


def test_a_node_that_was_changed_is_not_confirmed_as_its_old_kernel(bench):
    result = bench.run("""
        graph = gpu.graph()
        first = graph.add(add)
        graph.add(add, after=[graph.add(fill, good, 1, 1, after=[first])])
        graph.instantiate()
        graph.set_node(graph.nodes()[1], store, WILD)
        graph.launch(), gpu.synchronize()
    """)
    assert result.finding["cause"] == "illegal-memory-access"
    assert result.finding["confidence"] != "confirmed" or result.launches[0]["kernel"] != "fill_kernel"


def test_graphs_behave_as_they_do_bare(bench):
    script = """
        main, side, buffer = gpu.stream(), gpu.stream(), gpu.alloc(8)
        def capture(value, *, extra=0, allocate=False, how="plain"):
            with gpu.capture(main) as graph:
                if allocate:
                    driver.cuMemFreeAsync(driver.get("cuMemAllocAsync", 64, main), main)
                fail(0, stream=main), gpu.wait(side, on=main), fill(buffer, 1, value, stream=side)
                fail(0, stream=main, how=how), gpu.wait(main, on=side)
                for _ in range(3 + extra):
                    fail(0, stream=main, how=how)
            return graph
        def result_of(graph, flags=0):
            before = graph.nodes(), sorted(graph.edges())
            graph.instantiate(flags)
            assert (graph.nodes(), sorted(graph.edges())) == before
            return replayed(graph)
        def replayed(graph):
            graph.launch()
            return gpu.read(buffer, 1)[0]

        plain, parent, empty = capture(1), gpu.graph(), gpu.graph()
        assert result_of(plain) == 1 and gpu.count("cuGraphDestroyNode") > 0
        plain.update(capture(2))
        assert replayed(plain) == 2
        plain.set_node(plain.nodes()[1], fill, buffer, 1, 3)
        assert replayed(plain) == 3
        assert code(plain.update, capture(4, extra=1)) == 910 and replayed(plain) == 3
        plain.update(plain)
        assert replayed(plain) == 1
        assert result_of(capture(5), DEVICE_LAUNCH) == 5
        assert result_of(capture(6, allocate=True)) == 6
        assert result_of(capture(7, how="programmatic")) == 7
        parent.add(fail, 0, after=[parent.add_child(capture(8), after=[parent.add(fail, 0)])])
        assert result_of(parent) == 8 and result_of(empty) == 8
        assert gpu.count("marks_between_dependent_launches") == 0
    """
    bench.run(script).assert_healthy()


def test_a_graph_that_takes_no_marks_still_lists_its_fault(bench):
    bench.run(CAPTURED.replace("instantiate()", "instantiate(DEVICE_LAUNCH)") + REPLAYED).assert_not_misled()


@pytest.mark.parametrize("call", ["cuGraphAddKernelNode", "cuStreamBatchMemOp", "cuGraphRemoveDependencies"])
def test_a_driver_that_refuses_part_of_the_marking(bench, call):
    bench.run(CAPTURED + REPLAYED, STANDIN_FAIL=call).assert_not_misled()
