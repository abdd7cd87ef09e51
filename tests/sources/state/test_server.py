"""A process copies its own GPU memory for the watcher, on the stand-in driver."""

import sys
from pathlib import Path

from recorder.conftest import bench  # noqa: F401

import firstfault

JOB = f"""
    import socket, threading
    sys.path[:0] = {[str(Path(firstfault.__file__).parents[1]), *filter(None, sys.path)]!r}
    from firstfault.agent.state import journal, server
    from firstfault.device.memory import Unreadable
    from firstfault.sources.state.journal import Journal, ServedMemory

    data = os.urandom(journal.WINDOW_SIZE + 5)
    driver.cuMemcpyHtoD(address := gpu.alloc(len(data)), data, len(data))
    os.ftruncate(shared := os.memfd_create("state"), journal.SIZE)
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    threading.Thread(target=server.serve, args=(ours, shared, None), daemon=True).start()
    memory = ServedMemory(Journal(shared, theirs.detach(), -1), 0)
    is_same = memory.read(address, len(data)) == data
    try:
        memory.read(WILD, 8)
    except Unreadable as problem:
        show([is_same, str(problem)])
"""


def test_it_gives_the_bytes_or_says_why_not(bench):  # noqa: F811
    is_same, problem = bench.run(JOB).printed
    assert is_same and "own copy failed" in problem
