"""Every kind of launch is recorded, and each mode of marking finds the faulting one."""

import pytest
from recorder.harness import GATHER


def test_the_report_names_the_launch_and_not_the_bystander(bench):
    result = bench.run(GATHER)
    result.assert_exact()
    (launch,) = result.launches
    assert (result.code, result.report["outcome"]) == (1, "failed")
    assert (result.finding["cause"], result.finding["confidence"]) == ("index-out-of-range", "confirmed")
    assert result.finding["gpu"] == "GPU-a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0"
    assert launch["kernel"].startswith("at::native::vectorized_gather_kernel<16, long>")
    assert (launch["grid"], launch["block"], launch["total"] - launch["number"]) == ([1, 1, 1], [32, 1, 1], 1)
    assert [argument["value"] for argument in launch["arguments"]][1:] == ["2", "10"]
    assert "SYMPTOM" in [result.tag(symptom["site"]) for symptom in result.report["symptoms"]]
    assert "gather(bad, 2, 10)" in result.stderr


@pytest.mark.parametrize(
    ("how", "settings"),
    [
        ("extra", {}),
        ("ex", {}),
        ("programmatic", {}),
        ("cooperative", {}),
        ("plain", {"JOB_PER_THREAD": 1}),
        ("ex", {"JOB_PER_THREAD": 1, "JOB_VERSION": 11080}),
    ],
)
def test_each_way_to_launch(bench, how, settings):
    result = bench.run(GATHER.replace("10)", f"10, how={how!r}, grid=(3, 2, 1))"), **settings)
    result.assert_exact()
    assert result.launches[0]["grid"] == [3, 2, 1]
    assert [argument["value"] for argument in result.launches[0]["arguments"]][1:] == ["2", "10"]


def test_a_library_kernel_has_its_name_and_arguments(bench):
    result = bench.run("""
        kernel = gpu.kernel("from_a_library", "fail", sizes=(4, 8), library=True)
        kernel(0, 1)
        kernel(700, 2)  # FAULT
        gpu.synchronize()
    """)
    result.assert_exact()
    assert result.launches[0]["kernel"] == "from_a_library"
    assert [argument["value"] for argument in result.launches[0]["arguments"]] == ["700", "2"]


@pytest.mark.parametrize("settings", [{}, {"JOB_PER_THREAD": 1}], ids=["legacy", "per-thread"])
def test_copies_and_memsets_are_counted_and_keep_their_effect(bench, settings):
    script = """
        import struct
        a, b, pinned = gpu.array([0] * 6), gpu.alloc(48), driver.get("cuMemHostAlloc", 48, 0)
        driver.cuMemsetD8Async(a, 1, 8, 0)
        driver.cuMemsetD16Async(a + 8, 2, 4, 0)
        driver.cuMemsetD32Async(a + 16, 3, 2, 0)
        driver.cuMemsetD2D8Async(a + 24, 4, 4, 4, 2, 0)
        driver.cuMemsetD2D16Async(a + 32, 4, 5, 2, 2, 0)
        driver.cuMemsetD2D32Async(a + 40, 4, 6, 1, 2, 0)
        driver.cuMemcpyDtoDAsync(b, a, 16, 0)
        driver.cuMemcpyAsync(b + 16, a + 16, 8, 0)
        driver.cuMemcpyPeerAsync(b + 24, gpu.context, a + 24, gpu.context, 8, 0)
        driver.cuMemcpy2DAsync(struct.pack("16Q", 0, 0, 2, 0, a + 32, 0, 8, 0, 0, 2, 0, b + 32, 0, 8, 8, 1), 0)
        sides = [word for at in (a, b) for word in (40, 0, 0, 0, 2, 0, at, 0, 0, 8, 1)]
        driver.cuMemcpy3DAsync(struct.pack("25Q", *sides, 8, 1, 1), 0)
        driver.cuMemcpyDtoHAsync(pinned, b, 48, 0)
        fail(700)  # FAULT
        code(gpu.synchronize)
        show(ctypes.string_at(pinned, 48).hex())
    """
    result = bench.run(script, **settings)
    result.assert_exact()
    assert result.printed == "".join(["01" * 8, "0200" * 4, "03000000" * 2, "04" * 8, "0500" * 4, "06000000" * 2])
    assert result.launches[0]["number"] == 2 + 13 + 1  # The prelude makes two copies.


@pytest.mark.parametrize("call", ["cuMemsetD8Async(address, 0, 8, 0)", "cuMemcpyDtoDAsync(address, good, 8, 0)"])
def test_a_transfer_can_be_the_fault(bench, call):
    result = bench.run(f"""
        address, _ = gpu.map()
        add()
        driver.{call}  # FAULT
        add()
        driver.cuMemUnmap(address, 2 << 20)
        gpu.synchronize()
    """)
    result.assert_exact()
    assert result.finding["cause"] == "illegal-memory-access"


AMONG_PLAIN_KERNELS = """
    for step in range(3):
        for _ in range(100):
            add()
        gather(good, 2, 10)
        gather(bad if step == 1 else good, 2, 10)  # FAULT
        gather(good, 2, 10)
    show(gpu.count("marks_queued"))
    gpu.synchronize()
"""


def test_auto_spends_its_marks_on_suspect_kernels(bench):
    result = bench.run(AMONG_PLAIN_KERNELS, marks="auto")
    result.assert_exact()
    assert 0 < result.printed < 30


def test_off_places_no_marks_and_lists_the_candidates(bench):
    result = bench.run(AMONG_PLAIN_KERNELS, marks="off")
    result.assert_not_misled()
    assert result.printed == 0
    assert all("gather" in launch["kernel"] for launch in result.launches)  # The assertion rules out the others.


def test_auto_lists_a_plain_kernel_that_faults(bench):
    script = """
        plain = gpu.kernel(ADD, "store")
        for _ in range(70):
            plain(good)
        plain(WILD)  # FAULT
        for _ in range(70):
            plain(good)
        gpu.synchronize()
    """
    bench.run(script, marks="auto").assert_not_misled()


@pytest.mark.parametrize(("keeps_up", "marks"), [(True, 4), (False, 13)])
def test_auto_marks_plain_kernels_less_often_while_the_gpu_keeps_up(bench, keeps_up, marks):
    """One that falls behind shows it only by leaving its first mark unwritten."""
    script = f"""
        before = gpu.count("marks_queued")
        for _ in range(1025):
            add()
            if {keeps_up}:
                gpu.run()
        show(gpu.count("marks_queued") - before)
    """
    assert bench.run(script, marks="auto").printed == marks


def test_launch_blocking_puts_the_launch_that_returned_the_error_first(bench):
    assert bench.run(GATHER, marks="off", CUDA_LAUNCH_BLOCKING=1).suspects[0] == "FAULT"


def test_a_reused_function_handle_gets_its_new_name_and_layout(bench):
    result = bench.run("""
        old = gpu.kernel("unloaded", sizes=(8,) * 12)
        old(*range(12)), gpu.synchronize(), old.unload()
        new = gpu.kernel("loaded_later", "fail")
        assert new.handle == old.handle
        new(700)  # FAULT
        new.unload()
        gpu.synchronize()
    """)
    result.assert_exact()
    assert (result.launches[0]["kernel"], len(result.launches[0]["arguments"])) == ("loaded_later", 1)
