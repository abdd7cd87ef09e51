"""Which frameworks are installed and what they were built for, read from their files: importing one takes seconds."""

from __future__ import annotations

import ctypes
import glob
import importlib.machinery
import importlib.util
import mmap
import os
import re
import sys
from contextlib import suppress
from typing import Any

from .facts import Framework
from .packages import Package, read_text


def installed(packages: list[Package]) -> list[Framework]:
    found = (_torch(packages), _jax(packages), _tensorflow(packages), _cupy(packages))
    return [framework for framework in found if framework]


def _folder(module: str) -> str | None:
    spec = importlib.util.find_spec(module)
    return os.path.dirname(spec.origin) if spec and spec.origin else None


def _named(packages: list[Package], pattern: str) -> Package | None:
    return next((package for package in packages if re.fullmatch(pattern, package.name)), None)


def _value(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def _torch(packages: list[Package]) -> Framework | None:
    folder = _folder("torch")
    if not folder:
        return None
    text, package = read_text(f"{folder}/version.py"), _named(packages, "torch")
    return {
        "name": "PyTorch",
        "version": _value(r"^__version__\b.*= *['\"](.+)['\"]", text) or "unknown",
        "cuda": _value(r"^cuda\b.*= *['\"]([0-9.]+)['\"]", text),
        "architectures": _architecture_flags(f"{folder}/lib/libtorch_python.so"),
        "pins": package.pins() if package else {},
    }


def _architecture_flags(path: str) -> list[str]:
    """What `torch.cuda.get_arch_list()` returns: the build writes it into this library as one string."""
    # It starts with plain text, and looks back for the NUL, because such a pattern is searched for quickly.
    pattern = re.compile(rb"sm_(?<=\0sm_)\d+[a-z]?(?: (?:sm|compute)_\d+[a-z]?)*(?=\0)")
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            found = {flags.decode() for flags in pattern.findall(data)}
    except (OSError, ValueError):
        return []
    return found.pop().split() if len(found) == 1 else []  # with several, we can't tell which it is


def _jax(packages: list[Package]) -> Framework | None:
    jax, plugin = _named(packages, "jax"), _named(packages, r"jax-cuda\d+-plugin")
    cuda = _value(r"cuda(\d+)", plugin.name) if plugin else None
    return {"name": "JAX", "version": jax.version, "cuda": cuda} if jax else None


def _tensorflow(packages: list[Package]) -> Framework | None:
    package, folder = _named(packages, r"tensorflow(-gpu|-cpu)?|tf-nightly"), _folder("tensorflow")
    if not package or not folder:
        return None
    text = read_text(f"{folder}/python/platform/build_info.py")
    return {
        "name": "TensorFlow",
        "version": package.version,
        "cuda": _value(r"'cuda_version'\W+(\d+\.\d+)", text),
        "architectures": re.findall(r"'((?:sm|compute)_\d+[a-z]?)'", text),
    }


def _cupy(packages: list[Package]) -> Framework | None:
    package = _named(packages, r"cupy-cuda\d+x")
    return {"name": "CuPy", "version": package.version, "cuda": _value(r"(\d+)x", package.name)} if package else None


class _Loaded(BaseException):
    """Leaves `import torch` early. It is no Exception, so that nothing on the way catches it."""


class _StopAtExtension:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch._C" else None
        if spec and spec.origin:
            ctypes.CDLL(spec.origin)
            raise _Loaded


def load_torch_libraries() -> None:
    """Runs `import torch` only as far as the loading of its native libraries.

    Which copy of a library wins depends on PyTorch's own preloading, which changes from release to release.
    Running it gives the exact answer, and stopping there saves most of the import's time.
    """
    sys.meta_path.insert(0, _StopAtExtension())
    with suppress(_Loaded):
        importlib.import_module("torch")


def bundled_folders() -> list[str]:
    """Where pip puts CUDA's libraries."""
    patterns = ("nvidia/*/lib", "torch/lib")
    return [path for top in sys.path for each in patterns for path in sorted(glob.glob(f"{glob.escape(top)}/{each}"))]
