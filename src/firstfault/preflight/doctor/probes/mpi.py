"""Finds the MPI on PATH, the UCX that it was built with, and the UCX that it would load."""

from __future__ import annotations

import ctypes
import glob
import os
import re
import shutil
from ctypes import byref, c_uint

from .libraries import mapped_as
from .packages import output_of, read_text
from .protocol import step


def main() -> None:
    with step("mpi") as facts:
        launcher = shutil.which("mpirun") or shutil.which("mpiexec")
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(launcher))) if launcher else None
        if launcher and prefix:
            facts["mpi"] = _mpi_version(output_of(launcher, "--version")) or "an MPI of unknown version"
            facts["built_with"] = _built_with(prefix)
        facts["ucx"] = _ucx((prefix and _linked_ucx(prefix)) or "libucp.so.0")


def _mpi_version(text: str) -> str | None:
    names = {
        "Open MPI": r"\((?:Open MPI|OpenRTE)\) (\S+)",
        "Intel MPI": r"Intel\(R\) MPI.* Version (\S+)",
        "MPICH": r"HYDRA build details:\s+Version:\s+(\S+)",
    }
    matches = ((name, re.search(pattern, text)) for name, pattern in names.items())
    return next((f"{name} {match[1]}" for name, match in matches if match), None)


def _built_with(prefix: str) -> list[str] | None:
    """The folder and API version of the UCX that this MPI was built with or, as in HPC-X, is shipped beside."""
    configured = re.findall(r"--with-ucx=(/[^\s'\"]+)", output_of(f"{prefix}/bin/ompi_info", "--config", "--parsable"))
    for folder in (*configured, os.path.join(os.path.dirname(prefix), "ucx")):
        header = read_text(f"{folder}/include/ucp/api/ucp_version.h")
        numbers = re.findall(r"#define UCP_API_M(?:AJ|IN)OR\s+(\d+)", header)
        if len(numbers) == 2:
            return [folder, ".".join(numbers)]
    return None


def _linked_ucx(prefix: str) -> str | None:
    """The loader's own answer, which takes MPI's run paths into account."""
    for pattern in ("lib*/openmpi/mca_pml_ucx.so", "lib*/libmpi.so"):
        for library in glob.glob(f"{glob.escape(prefix)}/{pattern}"):
            if match := re.search(r"libucp\.so\S* => (/.*) \(0x", output_of("ldd", library)):
                return match[1]
    return None


def _ucx(name: str) -> list[str] | None:
    try:
        library = ctypes.CDLL(name)
    except OSError:
        return None
    numbers = c_uint(), c_uint(), c_uint()
    library.ucp_get_version(*map(byref, numbers))
    return [mapped_as("libucp.so") or name, ".".join(str(number.value) for number in numbers)]
