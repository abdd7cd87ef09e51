"""The ranks cannot reach each other as they are set up."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, sign

_NAME_THE_INTERFACE = "Set NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME to the interface that leads to the other nodes"
_OPEN_THE_WAY = f"{_NAME_THE_INTERFACE}, and open the firewall between them."
_NAME_A_REAL_ONE = f"{_NAME_THE_INTERFACE}, by a name that ip addr lists."
_FREE_THE_PORT = "Choose a free port (--master_port, MASTER_PORT), or kill the old process that still holds this one."

CAUSE = Cause(
    title="network configuration",
    traits=Trait.WAITING | Trait.NETWORK | Trait.PROBED,
    machine_facts=r"network interfaces|NCCL_(SOCKET|IB|NET).*",
    meaning="""\
The processes could not connect. The master's address or port is wrong or taken, a host name does not resolve, a
firewall is in the way, or NCCL or Gloo chose an interface that does not lead to the other nodes, such as `docker0`
or loopback. On RoCE, a wrong GID index has the same effect. These failures come at the start of a job.""",
    confirm="""\
Run `firstfault doctor --collectives` under the job's launcher. With `NCCL_DEBUG=INFO`, NCCL prints the interface
and address that each rank uses.""",
    fix="""\
- Name the interface in `NCCL_SOCKET_IFNAME` and `GLOO_SOCKET_IFNAME`.
- Give every node the same reachable `MASTER_ADDR`, and a free `MASTER_PORT`.
- Open all TCP ports between the nodes: NCCL picks its own.
- On RoCE, check `NCCL_IB_HCA` and `NCCL_IB_GID_INDEX`.""",
    advice=(
        "Check MASTER_ADDR and its port, the firewall, and the interface in NCCL_SOCKET_IFNAME and GLOO_SOCKET_IFNAME.",
        "LAUNCHER is the job's own srun or mpirun, or its torchrun with --no-python.",
    ),
    settle="LAUNCHER firstfault doctor --collectives",
    clues=r"init_process_group|rendezvous|_create_c10d_store|CommInitRank|_verify_param|RegisterTask",
    signatures=(
        *sign(
            "NCCL, Gloo, c10d, UCX and Open MPI, socket errors",
            "No route to host",
            "Network is unreachable",
            near=r"nccl|gloo|c10d|socket\.c|\bUCX\b|mpi|torch.distributed|rendezvous|TCPStore|btl_tcp",
            says="A rank has no route to another's address.",
            remedy=_OPEN_THE_WAY,
        ),
        *sign(
            "PyTorch, c10d/socket.cpp",
            "Address already in use",
            "EADDRINUSE",
            near=r"nccl|gloo|c10d|socket\.c|server socket|distributed|rendezvous|TCPStore|init_process_group"
            r"|RuntimeError",
            says="The rendezvous port is already in use.",
            remedy=_FREE_THE_PORT,
            is_enough=True,
        ),
        *sign(
            "PyTorch, c10d/socket.cpp",
            "The server socket has failed to listen on any local network address",
            says="The rendezvous port could not be opened.",
            remedy=_FREE_THE_PORT,
            is_enough=True,
        ),
        *sign(
            "PyTorch, c10d/socket.cpp",
            "client socket has timed out after",
            "client socket has failed to connect to any network address",
            suspects="rank-died",
            says="A rank could not reach the master's address and port.",
        ),
        *sign(
            "The C library, getaddrinfo",
            "Name or service not known",
            "Temporary failure in name resolution",
            "nodename nor servname provided",
            near=r"nccl|gloo|c10d|torch.distributed|rendezvous|TCPStore|init_process_group|ssh:",
            unless="IPv6 network addresses",
            says="A host name does not resolve.",
            remedy="Use an IP address for MASTER_ADDR, or add the host names to /etc/hosts.",
        ),
        *sign(
            "NCCL, src/bootstrap.cc and src/transport/net_socket.cc",
            "no socket interface found",
            "NET/Socket : no interface found",
            "No usable listening interface found",
            "Net : No interface found in the same subnet",
            says="NCCL found no network interface that fits its settings.",
            remedy=_NAME_A_REAL_ONE,
        ),
        *sign(
            "NCCL, src/net.cc",
            "Error: network ",
            pattern=r"network \w+( \w+)? not found",
            says="The network that NCCL_NET names is not available.",
            remedy="Unset NCCL_NET, or put its plug-in and libibverbs or libfabric on LD_LIBRARY_PATH.",
        ),
        *sign(
            "NCCL, src/misc/socket.cc",
            "Connect to ",
            pattern=r"Connect to \S+ (?:failed|returned).*(?:timed out|caused connection abort)",
            suspects="rank-died",
            says="NCCL could not connect to another rank's address.",
            remedy=_OPEN_THE_WAY,
        ),
        *sign(
            "NCCL, src/misc/ibvwrap.cc",
            "ibv_modify_qp",
            pattern="failed",
            suspects="network-fabric",
            says="An RDMA connection could not be set up, as happens with a wrong GID index or an unreachable port.",
            remedy="Set NCCL_IB_GID_INDEX (see show_gids) and NCCL_IB_HCA, or for NVSHMEM NVSHMEM_IB_GID_INDEX and "
            "NVSHMEM_HCA_LIST. NCCL_IB_DISABLE=1 works around it, slowly.",
        ),
        *sign(
            "Gloo, transport/tcp/device.cc",
            "Unable to find address for",
            "Unable to find interface for",
            "ss1.ss_family == ss2.ss_family",
            says="Gloo found no usable address for its interface.",
            remedy=_NAME_A_REAL_ONE,
        ),
        *sign(
            "Gloo, transport/tcp/pair.cc",
            "Connection refused",
            pattern=r"gloo.*connect.*\[?127\.",
            says="Gloo tried to reach another node at a loopback address.",
            remedy=f"{_NAME_THE_INTERFACE}.",
        ).also("Gloo, transport/tcp/pair.cc", "remote=[127.", pattern=r"gloo.*(?:refused|timed out)"),
        *sign(
            "UCX, Open MPI and Horovod",
            "Destination is unreachable",
            "are unable to reach each other",
            "Open MPI failed to TCP connect",
            "Unable to find a set of common task-to-task",
            says="Two ranks have no network in common.",
        ),
        *hint(
            "PyTorch, c10d/ProcessGroupGloo.cpp",
            "Unable to resolve hostname to a (local) address",
            says="The host name does not resolve, so Gloo fell back to loopback, which other nodes cannot reach.",
        ),
        *hint(
            "PyTorch, c10d/socket.cpp",
            "network addresses of",
            pattern="cannot be retrieved",
            says="The master's host name does not resolve.",
        ),
        *hint(
            "NCCL, NCCL_DEBUG=INFO",
            "Bootstrap : Using",
            "Bootstrap: Using",
            pattern=r"Using (?:\[0\])?(?P<name>docker\d|virbr\d|br-\w+|veth\w+)",
            says="NCCL chose the interface {name}, which other nodes usually cannot reach.",
        ),
        *sign(
            "NCCL, src/transport/net_ib",
            "Try selecting NICs of only one link type",
            says="The ranks chose network cards of different kinds, InfiniBand and RoCE.",
            remedy="List cards of one kind in NCCL_IB_HCA.",
        ),
        *sign(
            "NCCL, src/misc/socket.cc",
            "wrong type",
            "exceeded error retry count",
            pattern=r"socket\w+(?: from \S+)?: .*(?:wrong type \d|timed out)",
            suspects="rank-died",
            says="NCCL could not connect to another rank, or reached it over the wrong interface.",
        ),
        *sign(
            "NCCL, src/graph, init.cc and transport/net_ib",
            "Could not find NET with id",
            "Could not find any local path from gpu",
            "Detected mixed local Net device counts",
            "NET/IB : No IP interface found",
            unless="Ignoring due to",
            says="NCCL's view of the network cards is incomplete, or differs between ranks.",
        ),
        *sign(
            "NCCL, src/bootstrap.cc",
            "Bootstrap Root : mismatch",
            "ranks has already checked in",
            suspects="duplicate-gpu",
            says="The ranks disagree about their numbers or about the job's size.",
        ),
        *sign(
            "Open MPI, btl/tcp",
            "received unexpected process identifier",
            says="Open MPI reached the wrong process: two nodes share an address, as on docker0.",
        ),
        *sign(
            "PyTorch, distributed/rendezvous.py",
            "environment variable MASTER_",
            pattern="expected, but not set",
            says="The master's address or port is not set.",
            is_enough=True,
            remedy="Start the script with torchrun, or set MASTER_ADDR and MASTER_PORT.",
        ),
        *sign(
            "OpenSSH and Horovod's launcher",
            "ssh: connect to host",
            "Host key verification failed",
            "Horovod was unable to connect to",
            unless="github|gitlab",
            says="The launcher could not reach another node.",
        ),
        *sign(
            "Accelerate and SGLang, checks of a port",
            "but another process is utilizing it",
            "is used by a process already",
            says="A port that the job needs is already in use.",
            remedy="Choose another port (--main_process_port, --port), or kill the process that still holds this one.",
            is_enough=True,
        ),
        *sign(
            "PyTorch, c10d/GlooDeviceFactory.cpp",
            "unsupported gloo device",
            says="Gloo found no usable network device.",
        ),
        *sign(
            "NVSHMEM, transport/ibgda and ibrc",
            "INIT2RTR_QP",
            "ibgda_rc_init2rtr failed",
            "Unable to create ah",
            says="NVSHMEM could not set up an RDMA connection.",
            remedy="List the right cards in NVSHMEM_HCA_LIST, and on RoCE set NVSHMEM_IB_GID_INDEX as for NCCL.",
        ),
        *hint(
            "NVSHMEM, host/transport/transport.cpp",
            "init failed for transport: IBGDA",
            "neither nv_peer_mem, or nvidia_peermem",
            says="NVSHMEM could not start its RDMA transport.",
            remedy="IBGDA needs Mellanox cards, the nvidia_peermem module, and either PeerMappingOverride=1 in the "
            "driver or GDRCopy.",
        ),
        *hint(
            "aws-ofi-nccl and libfabric",
            "aws-ofi-nccl initialization failed",
            "No eligible providers were found",
            says="The libfabric plug-in found no network to use.",
            remedy="Check fi_info -p efa: the instance needs EFA interfaces and their driver, and a container the "
            "devices in /dev/infiniband.",
        ),
        *sign(
            "NCCL and NVSHMEM, their bootstrap",
            "Message truncated : received",
            pattern=r"bootstrap",
            suspects="library-mismatch collective-mismatch",
            says="A rank got a message that it did not expect while the ranks were connecting.",
            remedy="Give every rank the same NCCL or NVSHMEM version and settings, and the same interface "
            "(NCCL_SOCKET_IFNAME, NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME).",
        ),
        *sign(
            "libfabric, prov/efa",
            "Libfabric EFA provider is operating in",
            says="libfabric aborted the job because it forked.",
            is_enough=True,
            remedy="Set FI_EFA_FORK_SAFE=1 (and RDMAV_FORK_SAFE=1), or use a kernel with fork support, from 5.13.",
        ),
        *hint(
            "NCCL, its sockets, network transports and topology",
            "NCCL WARN",
            pattern=r"(?:socket|bootstrap|net\w*|xml|topo|paths|search)\.(?:cc|h):\d+.* NCCL WARN (?P<what>.{1,200})",
            unless=r"ignor|fall\w* ?back|Socket recv failed|abort",
            vague=True,
            says="NCCL warned: {what}",
        ),
    ),
)
