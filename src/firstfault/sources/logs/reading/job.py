"""Facts about the job as a whole: versions, its size, and which process is which rank."""

import re
from collections.abc import Callable, Iterable

from firstfault.core.report import Version
from firstfault.sources.logs.reading.lines import Line

_NUMBER = r"(\d+(?:\.\d+){1,3}(?:\+[\w.]*\w)?)"
# The text to look for: the version's name, and the expression that reads it.
_VERSIONS = {
    "nccl version": ("NCCL", rf"NCCL version {_NUMBER}"),
    "driver version": ("NVIDIA driver", r"(?i)driver version:? (\d{3}\.\d+(?:\.\d+)?)"),
    "kernel module": ("NVIDIA driver", r"NVIDIA UNIX .*Kernel Module.* (\d{3}\.\d+(?:\.\d+)?)"),
    "cuda version": ("CUDA", rf"CUDA Version:? {_NUMBER}"),
    "cudnn version": ("cuDNN", r"(?i)cuDNN version:? (\d[\d.]*\d)"),
    "pytorch version": ("PyTorch", rf"PyTorch [Vv]ersion:? {_NUMBER}"),
    "llm engine": ("vLLM", rf"LLM engine \(v{_NUMBER}"),
    "vllm api server version": ("vLLM", rf"server version {_NUMBER}"),
    "tensorrt-llm version": ("TensorRT-LLM", rf"LLM version: {_NUMBER}"),
    "rccl version": ("RCCL", rf"RCCL version\W+{_NUMBER}"),
    "deepspeed info": ("DeepSpeed", rf"DeepSpeed info: version={_NUMBER}"),
    ", line ": ("Python", r"/python(\d\.\d+)/"),
}
_RANKS = {
    "nranks": r"\brank (\d{1,7}) nranks",
    "channel 00": r"Channel 00\S* : (\d{1,7})\[\w+\] -> \d+\[\w+\] (?:\[send\] )?via",
    "proxy service": r"\[Proxy Service (\d{1,7})\]",
    "world_size": r"world_size=\d+ rank=(\d{1,7})",
}
_TABLE = ("#  rank ", "#   rank ")
TEXTS = (*_VERSIONS, *_RANKS, *_TABLE, "(pid: ")
_MAX_PROCESSES = 200_000

Process = tuple[str | None, int]


class Job:
    """Collects over all the files."""

    def __init__(self) -> None:
        self.versions: dict[Version, None] = {}
        self._ranks: dict[tuple[int, Process], int | None] = {}
        self.hosts: dict[tuple[int, int | None], str] = {}
        """Those of the workers in torchrun's summary, by file and process id."""
        self.world_size: int | None = None

    def note(self, file: int, line: Line, texts: Iterable[str], surroundings: Callable[[], str]) -> bool:
        """Takes what the line tells. Returns whether any of it was news."""
        known = len(self.versions) + len(self._ranks)
        for text in texts:
            if text in _VERSIONS and len(self.versions) < 50:
                name, pattern = _VERSIONS[text]
                if found := re.search(pattern, line.text):
                    self.versions[Version(name, found[1])] = None
            elif len(self._ranks) >= _MAX_PROCESSES:
                continue
            elif text in _RANKS:
                self._note_rank(file, line, _RANKS[text])
            elif text in _TABLE:
                self._note_row(file, line.text)
            elif text == "(pid: ":
                self._note_worker(file, line.text, surroundings)
        return len(self.versions) + len(self._ranks) > known

    def rank_of(self, file: int, host: str | None, pid: int | None) -> int | None:
        """The rank of a process, where some line of the same file has told it."""
        if pid is None:
            return None
        return self._ranks.get((file, (host, pid)), self._ranks.get((file, (None, pid))))

    def _note_rank(self, file: int, line: Line, pattern: str) -> None:
        if size := re.search(r"(?i)(?:nranks|world_size)[ =:]+(\d{1,7})", line.text):
            self.world_size = max(self.world_size or 0, int(size[1]))
        # The first communicator is the whole job's; later ones number their ranks anew.
        if line.pid is not None and (found := re.search(pattern, line.text, re.IGNORECASE)):
            self._ranks.setdefault((file, (line.host, line.pid)), int(found[1]))

    def _note_row(self, file: int, text: str) -> None:
        """nccl-tests lists its ranks. A process that drives several GPUs has no one rank."""
        if row := re.search(r"Rank +(\d{1,7}) .*Pid +(\d{1,8}) on +(\S+)", text):
            process, rank = (file, (row[3], int(row[2]))), int(row[1])
            self._ranks[process] = rank if self._ranks.get(process, rank) == rank else None

    def _note_worker(self, file: int, text: str, surroundings: Callable[[], str]) -> None:
        if local := re.search(r"local_rank: (\d{1,7}) \(pid: (\d{1,8})\)", text):
            self._ranks.setdefault((file, (None, int(local[2]))), int(local[1]))
        elif worker := re.search(r"exitcode +: -?\d+ \(pid: (\d{1,8})\)", text):
            if ranks := re.findall(r"\brank +: (\d{1,7}) \(local_rank", surroundings()):
                self._ranks[file, (None, int(worker[1]))] = int(ranks[-1])
            if hosts := re.findall(r"\bhost +: (\S+)", surroundings()):
                self.hosts[file, int(worker[1])] = hosts[-1]
