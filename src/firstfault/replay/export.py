"""A folder for a maintainer, which runs without firstfault."""

import hashlib
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from firstfault.core.errors import FirstfaultError
from firstfault.core.report import Launch
from firstfault.core.typed import to_json
from firstfault.core.wording import size_text
from firstfault.replay.running import RUNNER
from firstfault.sources.replay.manifest import NAME, Manifest

_README = """\
# A GPU fault, reduced to its kernel

A job failed with {manifest.error_name}, under CUDA driver API {manifest.driver}. This folder runs the launches that
can have caused it, with no framework, model or data set. It needs Linux, Python 3, NVIDIA's driver and a GPU
of the same architecture.

    python3 replay.py                  # exits with 1 at the first launch that faults
    python3 replay.py 0 --gpu 1        # one launch, on another GPU
    compute-sanitizer --padding 65536 python3 replay.py 0 --isolate

**{holds}** It also holds the kernels' compiled code, which `replay.py` runs on your GPU. Run it only if
you trust whoever sent it, and on a GPU that no job needs: it faults on purpose.

## The launches, the most probable first

{launches}

## The files

| file | what it holds |
|---|---|
| `launches.json` | Each launch's kernel, dimensions and argument bytes, and the addresses to map. |
| `ADDRESS.bin` | GPU memory from that address, as it was after the fault. A kernel may have changed its own inputs. |
| `DIGEST.image` | A cubin, fatbin or PTX text. `cuobjdump` reads the first two. |
"""


def holdings(manifest: Manifest) -> str:
    """What anyone who passes the folder on must know."""
    rounded = f" ({size_text(manifest.size)})" if manifest.size >= 1024 else ""
    return f"It holds the job's own tensors: {manifest.size:,} bytes{rounded} of GPU memory."


def export(folder: Path, manifest: Manifest, target: Path) -> None:
    """The folder is private, whole or absent, and replaces nothing. It names no host and no file of the job's."""
    if all(each.obstacle for each in manifest.launches):
        raise FirstfaultError(f"cannot export {manifest.launches[0].launch.kernel}: {manifest.launches[0].obstacle}")
    launches = tuple(replace(each, launch=_anonymous(each.launch)) for each in manifest.launches)
    manifest = replace(manifest, launches=launches, host=None, pid=None, gpu=None)
    digests = {f"{each.address:016x}.bin": each.sha256 for each in manifest.pieces}
    digests |= {f"{each.image}.image": each.image for each in launches if each.image}
    try:
        if os.path.lexists(target) and (target.is_symlink() or any(target.iterdir())):
            raise FirstfaultError(f"cannot export to {target}: it exists, and is not an empty folder")
        target.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".firstfault-export-", dir=target.absolute().parent) as scratch:
            (draft := Path(scratch, "folder")).mkdir(mode=0o700)
            for name, digest in digests.items():
                if os.sep in name or hashlib.sha256(data := (folder / name).read_bytes()).hexdigest() != digest:
                    raise FirstfaultError(f"cannot export: {folder / name} is damaged")
                (draft / name).write_bytes(data)
            (draft / NAME).write_bytes(to_json(manifest))
            (draft / "README.md").write_text(_readme(manifest), encoding="utf-8", errors="replace")
            shutil.copyfile(RUNNER, draft / "replay.py")
            draft.rename(target.absolute())
    except OSError as error:
        place = f" ({error.filename})" if error.filename not in (None, str(target)) else ""
        raise FirstfaultError(f"cannot export to {target}: {error.strerror}{place}") from None


def _anonymous(launch: Launch) -> Launch:
    return Launch(launch.kernel, number=launch.number, grid=launch.grid, block=launch.block, operator=launch.operator)


def _readme(manifest: Manifest) -> str:
    entries = []
    for index, each in enumerate(manifest.launches):
        remarks = [f"Grid {each.launch.grid}, block {each.launch.block}."] if each.launch.grid else []
        remarks += ["It ran earlier, and is blamed for the bad input."] if each.role == "origin" else []
        remarks += [f"It can't be run: {each.obstacle}."] if each.obstacle else each.left_out
        entries.append(f"{index}. `{each.launch.kernel.replace('`', '')}`. {' '.join(remarks)}")
    return _README.format(manifest=manifest, holds=holdings(manifest), launches="\n".join(entries))
