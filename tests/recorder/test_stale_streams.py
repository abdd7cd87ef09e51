"""Work that nobody waited for, long ago, must not cloud a later fault."""

import pytest

LATE_FAULT = """
    side = gpu.stream()
    {early}
    gpu.run()
    for _ in range(70_000):  # more than the ring holds
        add()
    gpu.synchronize(0)
    store(WILD)  # FAULT
    gpu.synchronize(0)
"""


@pytest.mark.parametrize(
    "early",
    [
        "add(stream=side); add(stream=side)",
        "[add(stream=side) for _ in range(20)]\n    with gpu.capture(side): add(stream=side)",
    ],
    ids=["a library's own stream", "before a capture"],
)
@pytest.mark.extra
def test_a_forgotten_stream_leaves_no_doubt(bench, early):
    result = bench.run(LATE_FAULT.format(early=early), marks="auto")
    result.assert_exact()
    assert result.finding["confidence"] == "confirmed", result.stderr
