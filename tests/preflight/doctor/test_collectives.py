"""`doctor --collectives` on real Gloo ranks."""

import json
import subprocess

import pytest
from preflight.doctor.ranks import free_port, run
from preflight.doctor.trees import Machine

pytestmark = pytest.mark.timeout(240)

AGENT = """
import socket, sys, torch.distributed as dist
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
store = dist.TCPStore("127.0.0.1", int(sys.argv[1]), is_master=True, master_listen_fd=listener.fileno())
sys.stdin.read()
"""
# Python runs this as it starts. The rank works alone, but never joins a collective with another.
HANGS_IN_COMPANY = """
import os, sys, time
def in_child():
    dist = sys.modules["torch.distributed"]
    real = dist.all_reduce
    dist.all_reduce = lambda *args, **options: time.sleep(600) if dist.get_world_size() > 1 else real(*args, **options)
os.register_at_fork(after_in_child=in_child)
"""


def report_of(results):
    (code, output, errors), *others = results
    assert errors == ""
    assert others == [(0, "", "")] * len(others)
    report = json.loads(output)
    assert code == (report["outcome"] == "failed")
    return report, {check["name"]: check for check in report["checks"]}


@pytest.mark.extra
def test_one_broken_and_one_slowed_node_among_five(tmp_path, torch_python, standin):
    """Every rank's sockets are throttled, so that the load on this machine doesn't decide who is slow."""
    throttle = standin("THROTTLE", tmp_path / "throttle.so")
    for rank in range(5):
        Machine(tmp_path / f"node{rank}", f"node{rank}").server(cards=0)
    (tmp_path / "node4/proc/sys/kernel/osrelease").write_text("5.15.0\n")
    ranks = [
        {
            "SLURM_PROCID": str(rank),
            "SLURM_STEP_NUM_TASKS": "5",
            "LD_PRELOAD": str(throttle),
            "FAKE_bytes_per_second": "20000000",
        }
        for rank in range(5)
    ]
    ranks[1]["GLOO_SOCKET_IFNAME"] = "nowhere0"
    ranks[3]["FAKE_bytes_per_second"] = "2000000"
    options = ("--json", "--python", torch_python, "--size", "1")
    report, checks = report_of(run(ranks, *options, each=lambda rank: ("--root", str(tmp_path / f"node{rank}"))))

    broken, slow = report["findings"]
    assert (broken["cause"], broken["rank"], broken["host"]) == ("network-config", 1, "node1")
    assert "nowhere0" in broken["evidence"][1]["text"]
    assert (slow["cause"], slow["rank"], slow["host"], slow["action"]) == ("network-fabric", 3, "node3", "drain")
    [odd] = report["warnings"]
    assert odd["summary"] == "kernel is 5.15.0 on node4, but 6.8.0-45-generic on the other 4 ranks."
    assert checks["all ranks together"]["seen"] == "4 ranks, without node1"
    for name in ("all-reduce bus bandwidth", "all-to-all bus bandwidth"):  # the slowest rank's sockets set the pace
        assert 0.0005 < float(checks[name]["seen"].split()[0]) < 0.004, checks[name]


@pytest.mark.extra
def test_healthy_ranks_with_the_store_in_torchrun_s_agent(torch_python):
    port = free_port()
    ranks = [
        {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "TORCHELASTIC_USE_AGENT_STORE": "True"} for rank in "01"
    ]
    with subprocess.Popen([torch_python, "-c", AGENT, str(port)], stdin=subprocess.PIPE):
        report, checks = report_of(run(ranks, "--json", "--python", torch_python, "--backend", "gloo", port=port))
    assert report["outcome"] == "healthy"
    assert checks["all-to-all bus bandwidth"]["seen"].endswith("GB/s on 2 ranks with 16 MiB")
    assert (checks["same on every rank"]["status"], checks["NCCL transport"]["status"]) == ("passed", "skipped")


def test_a_rank_that_hangs_and_one_that_never_comes(tmp_path, torch_python):
    (tmp_path / "sitecustomize.py").write_text(HANGS_IN_COMPANY)
    ranks = [{"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": "3"} for rank in "01"]
    ranks[1]["PYTHONPATH"] = str(tmp_path)
    report, _ = report_of(run(ranks, "--json", "--python", torch_python, "--backend", "gloo", "--timeout", "2"))
    link, absent = report["findings"]
    assert "Either end may be at fault" in link["summary"]
    assert link["rank"] is None
    assert "time limit" in link["evidence"][1]["text"]
    assert (absent["cause"], absent["rank"]) == ("rank-died", 2)
