"""A file system or a quota is full."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import hint, sign

CAUSE = Cause(
    traits=Trait.FULL_STORAGE,
    meaning="""\
A write failed for lack of space, of inodes or of quota. Checkpoints, data set caches, compiled-kernel caches and
`/tmp` are the usual places. A checkpoint that was being written is probably cut short, and other ranks may time out
while they wait for the writer.""",
    confirm="""\
Run `df -h PATH` and `df -i PATH` on the node, and check your quota.""",
    fix="""\
Free some space, keep fewer checkpoints, or move `TMPDIR`, `HF_HOME` and the output folder to a larger file system.
Delete the last checkpoint if it is incomplete.""",
    advice=("Free space or write elsewhere, and do not resume from a checkpoint that was being written.",),
    settle="df -h . /tmp",
    leads_to=("build-toolchain", "corrupt-file", "native-crash", "preempted"),
    signatures=(
        *sign(
            "The C library, ENOSPC and EDQUOT",
            "No space left on device",
            "Disk quota exceeded",
            "There is not enough space on the disk",
            unless="inotify",
            says="A write to {path:a file} failed because the disk or the quota is full.",
            remedy="Free space on the file system of {path:the path that was being written} (df -h, df -i, your "
            "quota), or move it: TMPDIR, HF_HOME, the output folder.",
        ),
        *sign(
            "PyTorch, caffe2/serialize/inline_container.cc",
            "PytorchStreamWriter failed writing file",
            "] . unexpected pos",
            says="A checkpoint could not be written in full, as happens on a full disk.",
        ),
        *sign(
            "Kubernetes, kubelet eviction",
            "low on resource: ephemeral-storage",
            "ephemeral local storage usage exceeds",
            "Usage of EmptyDir volume",
            "[DiskPressure]",
            says="The pod was evicted for using too much local storage.",
        ),
        *sign("Ray and SQLite", "OutOfDiskError", "database or disk is full", says="The disk is full."),
        *hint(
            "Hugging Face Hub, file_download.py",
            "Not enough free disk space to download",
            says="A download does not fit on the disk.",
        ),
        *sign(
            "MXNet, dmlc-core/src/io/local_filesys.cc",
            "FileStream.Write incomplete",
            says="A write to a file stopped short.",
        ),
    ),
)
