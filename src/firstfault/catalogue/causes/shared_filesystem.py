"""Shared or remote storage failed."""

from firstfault.catalogue.cause import Cause, Trait
from firstfault.catalogue.signature import alarm, sign

CAUSE = Cause(
    title="shared or remote storage",
    action="retry",
    traits=Trait.VARIED,
    meaning="""\
A network file system, an object store or a model hub failed a request, or processes raced over one shared cache.
Most such faults pass, and the same job then runs.""",
    confirm="""\
Read the same path or address again from the same node, and look for NFS or Lustre messages in `dmesg -T`.""",
    fix="""\
Run the job again. If it recurs, copy the data to a local disk first, and keep `TRITON_CACHE_DIR`,
`TORCHINDUCTOR_CACHE_DIR` and `HF_HOME` there too.""",
    advice=("Retry the job. If it recurs, keep its data and caches on a local disk.",),
    settle="dmesg -T | grep -iE 'nfs|lustre'",
    signatures=(
        *sign(
            "The C library, ESTALE",
            "Stale file handle",
            unless=r"^[\w.]*Error: ",
            says="A handle to {path:a file} went stale.",
        ),
        *alarm(
            "Linux, the NFS and Lustre clients",
            "not responding, still trying",
            "not responding, timed out",
            "This client was evicted by",
            says="A file server stopped answering.",
        ),
        *sign(
            "MIOpen, src/sqlite_db.cpp",
            "unable to open database file",
            "database is locked",
            "disk I/O error",
            pattern=r"miopen",
            says="MIOpen could not use its kernel database.",
            remedy="Keep ROCm and MIOpen's cache on a local disk: set MIOPEN_USER_DB_PATH and "
            "MIOPEN_CUSTOM_CACHE_DIR, for each rank.",
        ),
    ),
)
