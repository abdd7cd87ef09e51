"""The ranks disagree about which collective comes next."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, proof, sign

CAUSE = Cause(
    traits=Trait.WAITING,
    meaning="""\
Every rank must call the same collectives, in the same order, with matching sizes. Here they did not: a branch ran
on some ranks only, the ranks had different numbers of batches, or some parameters got no gradient on one rank. NCCL
does not check this, so the job usually hangs until a timeout.""",
    confirm="""\
Set `TORCH_DISTRIBUTED_DEBUG=DETAIL`, which compares each collective across ranks before running it. In watchdog
messages, compare `OpType` and `NumelIn` for the same `SeqNum`.""",
    fix="""\
- Call collectives on every rank, also for logging, evaluation and saving.
- Give each rank the same number of batches, and agree on early stopping and on skipped batches.
- Use every parameter in the loss, or set `find_unused_parameters=True`.""",
    advice=(
        "Make every rank run the same collectives: look for rank-dependent branches, uneven data and unused "
        "parameters.",
    ),
    settle="TORCH_DISTRIBUTED_DEBUG=DETAIL COMMAND",
    signatures=(
        *sign(
            "PyTorch, c10d/reducer.cpp",
            "Expected to have finished reduction in the prior iteration",
            says="Some parameters got no gradient, so DDP's reduction never finished.",
            remedy="Freeze or remove the unused parameters, or set find_unused_parameters=True.",
        ),
        *sign(
            "PyTorch, c10d/reducer.cpp",
            "did not receive grad for rank",
            pattern=r"for rank (?P<rank>\d+)",
            says="Some parameters got no gradient on rank {rank}, so DDP's reduction never finished.",
            remedy="Freeze or remove the unused parameters, or set find_unused_parameters=True.",
        ),
        *proof(
            "PyTorch, c10d/ProcessGroupWrapper.cpp",
            "Detected mismatch between collectives on ranks",
            says="The ranks called different collectives, or with different shapes.",
        ),
        *sign(
            "PyTorch, c10d/reducer.cpp",
            "DDP expects same model across all ranks",
            "appears not to match sizes of the same param in process",
            "appears not to match strides of the same param",
            suspects="network-config duplicate-gpu",
            says="The ranks built different models.",
        ),
        *sign(
            "PyTorch, fsdp/_exec_order_utils.py",
            "Forward order differs across ranks",
            says="The ranks ran their modules in different orders.",
        ).also(
            "DeepSpeed, runtime/zero/utils.py",
            "disagreement between rank0 and rank",
            "disagreement on list length between",
        ),
        *sign(
            "NCCL, src/transport/net_socket.cc, net_ib.cc and bootstrap.cc",
            "message truncated : receiving",
            "collective mismatch error",
            "Message truncated : received",
            suspects="network-config",
            unless="bootstrap",
            says="One rank sent more than its peer expected.",
        ),
        *sign(
            "Gloo, transport/tcp/pair.cc", "op.preamble.length", says="One rank sent more than its peer expected."
        ).also("MPI, error classes", "MPI_ERR_TRUNCATE"),
        *sign(
            "Horovod, common/controller.cc",
            "Mismatched ",
            pattern=r"Mismatched (?:\w+ tensor shapes|data types|\w+ operations|\w+ root ranks).*rank",
            says="The ranks submitted different tensors to one collective.",
        ).also("TensorFlow, collective_param_resolver_local.cc", "Shape mismatch in the collective"),
        *alarm(
            "Horovod, common/stall_inspector.cc",
            "by subset of ranks and are waiting for remainder of ranks",
            suspects="straggler",
            says="Only some ranks submitted a tensor, and they wait for the rest.",
        ),
        *sign(
            "PyTorch, distributed_c10d.py, which reads an object's size from the wrong collective",
            "Tried to allocate more than 1EB",
            near=r"gather_object|broadcast_object|_object_list",
            suspects="duplicate-gpu gpu-out-of-memory",
            says="A collective of objects received a nonsensical size, as it does when the ranks are in different "
            "collectives.",
        ),
        *sign(
            "PyTorch, c10d/reducer.cpp",
            "Your training graph has changed in this iteration",
            says="The set of used parameters changed, which DDP's static graph does not allow.",
        ),
        *sign(
            "PyTorch, tools/flight_recorder",
            "Not all ranks joining collective",
            "Collective sequence number",
            pattern="not all ranks|has errors",
            says="The ranks' flight records disagree about a collective.",
        ),
        *sign(
            "Accelerate and NCCL, checks of a collective",
            "All shapes across devices must be valid",
            "Mismatched collective detected",
            says="The ranks called a collective with different arguments.",
        ),
        *sign(
            "Lightning, utilities/distributed.py",
            "has parameters that were not used in producing the loss",
            says="Some parameters got no gradient, so the reduction never finished.",
            remedy='Freeze the unused parameters, or set strategy="ddp_find_unused_parameters_true".',
        ),
    ),
)
