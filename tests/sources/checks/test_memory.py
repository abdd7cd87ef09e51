"""`--check memory` on the stand-in driver, which can't run the kernels that paint margins."""

import json
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from standin.build import COMPILER

HERE = Path(__file__).parent


@pytest.fixture
def checked(bench):
    subprocess.run(
        [COMPILER, "-shared", "-fPIC", HERE / "allocator.c", "-o", bench.folder / "allocator.so"], check=True
    )
    shutil.copy(HERE / "guarded.py", bench.packages / "cuda")
    return lambda script: bench.run("from cuda.guarded import *\n" + textwrap.dedent(script), FIRSTFAULT_CHECK="memory")


def origin(result):
    return [(step["event"], result.tag(step["site"])) for step in result.finding["origin"]]


def test_a_store_just_past_a_tensor_faults(checked):
    result = checked("""
        address = tensor(4000)  # MADE
        store(address + 3996)
        store = gpu.kernel("copy_kernel", "store", sizes=[8, 8])
        store(address + 4000, address)  # FAULT
        gpu.synchronize()
    """)
    result.assert_exact()
    assert (result.finding["cause"], origin(result)) == ("illegal-memory-access", [("allocated", "MADE")])


def test_a_freed_tensor_is_caught_though_others_were_made_since(checked):
    result = checked("""
        address = tensor()  # MADE
        free(address)  # FREED
        others = [tensor() for _ in range(5)]
        store(address + 64)  # FAULT
        stop()
    """)
    result.assert_exact()
    assert (result.code, result.finding["mechanism"]) == (1, "use-after-free")
    assert origin(result) == [("freed", "FREED"), ("allocated", "MADE")]


def test_an_operator_may_free_its_own_input(checked):
    result = checked("""
        address, began = tensor(), page.longs[CLOCK]
        free(address)
        use(address, time=began)
        during = verdict()
        use(address)
        show([during, verdict()])
    """)
    assert result.printed == [None, "freed"]


def test_a_race_names_both_sides_though_the_first_had_finished(checked):
    result = checked("""
        address, side = tensor(), gpu.stream()
        store(address, stream=side)  # WRITER
        gpu.run()
        fill(address, 0, 1)  # FAULT
        stop()
    """)
    result.assert_exact()
    assert (result.finding["mechanism"], origin(result)[0]) == ("stream-race", ("written", "WRITER"))


def test_what_orders_streams_and_what_does_not(checked):
    result = checked("""
        one, two, three, blocking = gpu.stream(), gpu.stream(), gpu.stream(), gpu.stream(blocking=True)

        def after(between, first=WRITES, second=0, streams=(one, two), offset=0):
            use(address := tensor(8192), first, streams[0])
            between(address)
            use(address + offset, second, streams[1])
            return verdict()

        def reused(between):
            use(address := tensor(3 << 20, one), 0, two)
            between(address)
            free(address)
            use(tensor(3 << 20, one), WRITES, one)
            return verdict()

        early, idle = gpu.record(one), lambda _: None
        show([[
            after(lambda _: gpu.wait(two, on=one)),
            after(lambda _: (gpu.wait(three, on=one), gpu.wait(two, on=three))),
            after(lambda _: (gpu.wait(three, on=one), gpu.synchronize(three))),
            after(lambda _: driver.cuEventSynchronize(gpu.record(one))),
            after(lambda _: gpu.synchronize()),
            after(idle, first=0),
            after(idle, offset=4096),
            after(idle, first=WRITES | PARTLY, second=WRITES | PARTLY),
            after(idle, streams=(blocking, 0)),
            reused(lambda address: pool.record_stream(word(address), word(two))),
            reused(lambda _: gpu.wait(one, on=two)),
        ], [
            after(idle),
            after(idle, first=0, second=WRITES),
            after(idle, streams=(0, two)),
            after(lambda _: gpu.wait(one, on=two)),
            after(lambda _: gpu.synchronize(two)),
            after(lambda _: driver.cuStreamWaitEvent(two, early, 0)),
            reused(idle),
        ]])
    """)
    assert result.printed == [[None] * 11, ["race"] * 6 + ["race-after-reuse"]]


def test_a_graph_that_outlives_its_input_is_caught_after_the_block_is_used_again(checked):
    result = checked("""
        address, side = tensor(200 << 20), gpu.stream()
        uses = word(recorder.firstfault_capture_begins(word(1)))
        with gpu.capture(side):
            store(address, stream=side)  # FAULT
        recorder.firstfault_capture_ended()
        recorder.firstfault_graph_replays(uses, None)
        assert not verdict()
        free(address)  # FREED
        assert tensor(200 << 20) == address
        recorder.firstfault_graph_replays(uses, None)  # REPLAY
        stop()
    """)
    result.assert_exact()
    assert (origin(result)[0], result.tag(result.launches[0]["replayed_at"])) == (("freed", "FREED"), "REPLAY")


def test_small_tensors_share_pages_past_a_budget_and_memory_goes_back(checked):
    result = checked("""
        first = [tensor(300) for _ in range(32)]
        made = lambda: [tensor(100) for _ in range(1000)]
        guarded = lambda addresses, size: sum((each + size) % (2 << 20) == 0 for each in addresses)
        rounds = []
        for _ in range(2):
            rounds.append(made())
            store(rounds[0][-1])
        alike, unlike = tensor(100), tensor(200)
        show([guarded(rounds[0], 112), guarded(rounds[1], 112), guarded([alike], 112), guarded([unlike], 208)])
        show([each[0] for each in usage])
        for each in (*first, *rounds[0], *rounds[1], alike, unlike):
            free(each)
        pool.empty_cache()
        show([each[0] for each in usage])
    """)
    assert list(map(json.loads, result.stdout.splitlines())) == [
        [2, 14, 0, 1],
        [34 + 2000, 2034 * 512, 32 * 300 + 200300, 51, 51 << 21],
        [0, 0, 0, 2, 2 << 21],
    ]


def test_a_thread_whose_operators_are_not_shown_is_noticed(checked):
    result = checked("""
        tensor()
        work = lambda: [add() for _ in range(20)]
        work()
        before = page.words[LAPSES]
        in_threads(work)
        show([before, page.words[LAPSES]])
    """)
    assert result.printed == [0, 2]
