import pytest

import firstfault
from firstfault.catalogue import assertions, cuda_errors, xids

ERRORS = cuda_errors.ERRORS.values()


@pytest.fixture
def explain(tmp_path):
    def explain(text):
        (tmp_path / "job.log").write_text(text)
        return firstfault.explain(tmp_path / "job.log")

    return explain


def test_the_sticky_errors():
    sticky = {error.number for error in ERRORS if error.sticky}
    assert {214, 700, 702, 710, 714, 715, 716, 717, 718, 719} <= sticky
    assert not sticky & {1, 2, 9, 209, 400, 701, 900}


@pytest.mark.parametrize("error", [error for error in ERRORS if error.cause], ids=lambda error: error.name)
def test_an_error_is_known_by_name_text_and_number(error, explain):
    for line in (
        error.name,
        error.runtime_name,
        f"CUDA error: {error.text}",
        f"CUDA error {error.number} at main.cu:9",
    ):
        assert explain(f"failed: {line}\n").findings[0].cause == error.cause, line


@pytest.mark.parametrize(
    ("number", "blame", "cause", "action"),
    [
        (13, "software", "illegal-memory-access", "fix"),
        (31, "software", "illegal-memory-access", "fix"),
        (48, "hardware", "hardware-fault", "drain"),
        (74, "hardware", "hardware-fault", "drain"),
        (79, "hardware", "hardware-fault", "drain"),
        (43, "aftermath", "illegal-memory-access", "investigate"),
    ],
)
def test_an_xid_points_to_software_or_hardware(number, blame, cause, action, explain):
    first = explain(f"[ 90.1] NVRM: Xid (PCI:0000:3b:00): {number}, pid=5120, name=python\n").findings[0]
    assert (xids.xid(number).blame, first.cause, first.action, first.gpu) == (blame, cause, action, "0000:3b:00")


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("69, pid=7, Class Error: ChId 0010", "investigate"),
        ("94, pid=7, Contained: SM (0x1). RST: No, D-RST: No", "retry"),
        ("94, Contained\nNVRM: Xid (PCI:0000:3b:00): 95, Uncontained", "drain"),
        ("109, pid=7, Ch 00000008, errorString CTX SWITCH TIMEOUT", "drain"),
        ("119, pid=7, Timeout after 6s of waiting for RPC response", "drain"),
        ("145, RLW_RXPIPE Nonfatal XC0 i0 Link 03", None),
        ("149, NETIR_LINK_EVT Fatal XC0 i0 Link 03", "drain"),
        ("154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)", "drain"),
        ("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)", None),
    ],
)
def test_an_xids_action_is_nvidias(text, action, explain):
    report = explain(f"NVRM: Xid (PCI:0000:3b:00): {text}\n")
    assert next((finding.action for finding in report.findings), None) == action


def test_an_unknown_xid_drains_nothing(explain):
    first = explain("NVRM: Xid (PCI:0000:3b:00): 999, pid=5120\n").findings[0]
    assert (first.confidence, first.action) == ("possible", "investigate")


@pytest.mark.parametrize(
    ("status", "cause", "confidence"), [(12, "network-fabric", "likely"), (4, "p2p-broken", "possible")]
)
def test_an_infiniband_status(status, cause, confidence, explain):
    first = explain(f"NCCL WARN NET/IB : Got completion with error {status}, opcode 0, vendor err 129\n").findings[0]
    assert (first.cause, first.confidence) == (cause, confidence)


@pytest.mark.parametrize(
    ("place", "condition", "operator"),
    [
        ("Indexing.cu:1284: indexSelectLargeIndex", "srcIndex < srcSelectDimSize", "embedding"),
        ("ScatterGatherKernel.cu:144: operator()", "idx_dim >= 0 && idx_dim < index_size", "gather"),
        ("IndexKernel.cu:92: operator()", "-sizes[i] <= index && index < sizes[i]", "index_put"),
        ("Loss.cu:250: nll_loss_forward_kernel", "t >= 0 && t < n_classes", "nll_loss_forward"),
        ("Loss.cu:94: operator()", "input_val >= zero && input_val <= one", "binary_cross_entropy"),
    ],
)
def test_an_assertion_names_the_operators_that_launch_it(place, condition, operator):
    printed = assertions.parse(f"cuda/{place}: block: [0,0,0], thread: [1,0,0] Assertion `{condition}` failed.")
    assert printed.condition == condition
    assert f"aten::{operator}" in assertions.identify(printed).operators


def test_an_assertion_on_the_host_is_not_a_kernels():
    assert assertions.parse("app: table.c:41: lookup: Assertion `index < size' failed.") is None
