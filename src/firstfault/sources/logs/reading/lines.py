"""Takes off what launchers, containers and loggers put around a line, and keeps what it tells."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from firstfault.sources.logs.reading.blocks import ESCAPES
from firstfault.sources.logs.reading.stamps import Stamp, find_stamp, from_epoch

MAX_PIECE = 4000

_ISO = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)"
_SYSLOG = r"[A-Z][a-z]{2}\ [ \d]\d\ [\d:]{8}"
# Added on the way out of the process. A group's name starts with the field that it fills.
_CARRIERS = re.compile(
    rf"""
      \[rank(?P<rank1>\d{{1,7}})\]:\ ?                                    # PyTorch
    | \[(?:\d+,)?(?P<rank2>\d{{1,7}})(?:,\d+)?\]\ ?<std(?:out|err)>:\ ?   # mpirun, horovodrun
    | \[[a-z_]+(?P<label1>\d{{1,4}})\]:\ ?                                # torchrun --tee
    | \ {{0,4}}(?P<label2>\d{{1,6}}):(?:\ |$)                             # srun --label
    | \[(?P<label3>\d{{1,4}})\]\ (?!\ +\d)                                # Intel MPI, Hydra
    | \((?P<actor>[^()\n]{{0,80}}(?:\([^()]*\))?\ ?pid=\d+[^()]{{0,80}}|raylet[^()]{{0,40}})\)(?:\ |$)  # Ray, vLLM
    | (?P<time>{_ISO})(?:\ std(?:out|err)\ [FP])?(?:\ |$)                 # Docker, Kubernetes, CI
    | (?P<time1>[A-Z][a-z]{{2}}\ {_SYSLOG}\ \d{{4}})(?=\[[\d,]+\]<)          # horovodrun --timestamp
    | (?P<time2>{_SYSLOG})\ (?P<host4>\S+)\ [\w./-]+(?:\[\d+\])?:(?:\ |$)  # syslog, journalctl
    | \[pod/(?P<host1>[^/\]]+)/[^\]]+\]\ ?                                # kubectl --prefix
    | (?P<host2>[a-z][\w.-]*[-_]\d+\ +|[a-z][\w.-]*\ \ +)\|(?:\ |$)                     # Docker Compose
    | (?P<host3>(?!cuda|gpu\d:|rank|lib|\S+error:)[a-z][a-z.-]*\d[a-z\d.-]*|\d+\.\d+\.\d+\.\d+):(?:\ |$)(?<!\.py:\ )
    | >(?:\ |$) | \*\*(?=[\w.]+(?:Error|Exception):)                       # quoted or bold in Markdown
    """,
    re.VERBOSE,
)
_LEVEL = r"(?:DEBUG|INFO|WARNING|WARN|ERROR|CRITICAL|FATAL)"
# Added by a logger in the process, which repeats it on each line of a traceback.
_HEADERS = re.compile(
    rf"""
      {_LEVEL}\ \d\d-\d\d\ [\d:.]+\ \[?[\w./-]+:\d+\]\ ?                  # vLLM
    | \[?[IWEF]\d{{3,8}}\ [\d:.]+\ +(?:\d+\ )?[^\s\]]+:\d+\]\ ?(?:\[\d+/\d+(?:_\d+)?\]\ )?  # glog
    | \[[IWEF]\ \S+:\d+\]\ ?
    | {_LEVEL}:(?:[\w.]+|[\d-]{{10}}\ [\d:,.]{{8,15}}):
    | \[?\d{{4}}-\d\d-\d\d[ T][\d:.,]+(?:\ [A-Z]{{2,3}}\d+)*\]?:?(?:\ [-|])?(?:\ |$)
    | (?:[\w.]+\ -\ )?\[?{_LEVEL}\]?(?::|\ +[-|])?\                       # the level, in most formats
    | E\ {{3}}\ *                                                         # pytest
    """,
    re.VERBOSE,
)
# A progress bar does not end its line, so the next message follows it directly.
_BAR = re.compile(r"[^|]{0,200}%\|[^|]{0,400}\| *[\d.kMG]+/[\d.kMG]+ \[[^\[\]]{0,400}\](?=[^\s,])")
_MILD = re.compile(
    r"^(?:.{0,60}?(?:\b(?:WARNING|INFO|DEBUG|[Ww]arning)\b|(?<!NCCL )(?<!UCX  )\bWARN\b)|\[?[IW](?:\d{3,8})? "
    r"|[\d .:-]+ [IW] |.{0,40}\[W:onnx|.{0,90}UCX +(?:DEBUG|TRACE|INFO|DIAG) )|\b[A-Z]\w+Warning: "
)
_SEVERE = re.compile(
    r"^.{0,60}?(?:\bERROR\b|\bFATAL\b|\bCRITICAL\b|NCCL WARN|\] \[E\] )|^\[?[EF]\d{3,8} |^[\w.]+(?:Error|Exception): "
)
_PROCESS = re.compile(
    r"(?P<host>[A-Za-z\d][\w.-]*):(?P<pid>\d{1,8}):\d+ \[\d+\] |^\[(?P<host2>[A-Za-z][\w.-]*):(?P<pid2>\d{1,8})[\]:]"
)
_DMESG = re.compile(r"\[\w{3} \w{3} [ \d]\d [\d:]{8} \d{4}\] ")
_ACTOR_RANK = re.compile(r"rank=(\d{1,7})|_TP(\d{1,4})")
_ENTITIES = (("&quot;", '"'), ("&#39;", "'"), ("&#x27;", "'"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"))
_TYPOGRAPHY = {0x201C: '"', 0x201D: '"', 0x2018: "'", 0x2019: "'", 0x2026: "...", 0xFEFF: None, 0x200B: None, 0xA0: " "}

_MESSAGE_KEYS = ("log", "message", "msg", "MESSAGE", "textPayload", "text", "line", "event", "data", "body")
_TRACE_KEYS = ("exc_info", "exception", "stack_trace", "stacktrace", "traceback", "stack", "error")
_TIME_KEYS = ("time", "timestamp", "@timestamp", "ts", "asctime", "created")


@dataclass
class Line:
    """One line as its program wrote it."""

    text: str
    body: str = ""
    """The text without a logger's header, indentation kept."""
    origin: str = ""
    """Tells interleaved processes apart."""
    rank: int | None = None
    label: int | None = None
    """A launcher's number for the process, which may be a local rank or a node."""
    host: str | None = None
    pid: int | None = None
    stamp: Stamp | None = None
    level: str = ""
    start: int = 0
    """Where the message begins, after a progress bar."""

    @property
    def mild(self) -> bool:
        """Whether it was logged as a warning or less."""
        if self.level:
            return self.level.upper().startswith(("WARN", "INFO", "DEBUG"))
        return bool(_MILD.search(self.text[self.start :])) and not self.severe

    @property
    def severe(self) -> bool:
        """Whether it was logged as an error."""
        return bool(_SEVERE.search(self.text[self.start :]))

    @property
    def time(self) -> Stamp | None:
        if self.stamp and _DMESG.match(self.text):  # It prints old events, whenever it was run.
            return find_stamp(self.text) or self.stamp
        return self.stamp or find_stamp(self.text[self.start :])

    def is_new_record_after(self, line: "Line") -> bool:
        """Some loggers repeat their header on each line of a message, so it is news only where that line has none."""
        return self.body != self.text and line.body == line.text


def parse(raw: bytes) -> list[Line]:
    """The lines in one line of a file: several where it holds carriage returns or a JSON record."""
    text = raw.decode(errors="replace").rstrip()
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    return list(_unwrap(text, Line("")))


def _unwrap(text: str, outer: Line, depth: int = 0) -> Iterator[Line]:
    for part in re.split(r"\r\n?|\n", text) if "\r" in text or "\n" in text else (text,):
        line = Line(part, "", outer.origin, outer.rank, outer.label, outer.host, outer.pid, outer.stamp, outer.level)
        _peel_carriers(line)
        if "|" in line.text and (bar := _BAR.match(line.text)):
            line.text = line.text[bar.end() :]
            _peel_carriers(line)
            line.text, line.start = bar[0] + line.text, bar.end()
        message = _json_message(line) if line.text.startswith('{"') and depth < 3 else None
        if message is not None:
            yield from _unwrap(message, line, depth + 1)
            continue
        for piece in _pieces(line.text):
            yield _finished(line if piece is line.text else replace(line, text=piece, start=0))
        # A progress bar's later states carry no prefix of their own.
        if "\n" not in text and line.origin and not outer.origin:
            outer = Line("", "", line.origin, line.rank, line.label, line.host, line.pid, line.stamp)


def _peel_carriers(line: Line) -> None:
    for _ in range(6):
        found = _CARRIERS.match(line.text)
        if found is None:
            break
        line.text = line.text[found.end() :]
        if found["time2"]:
            _note_carrier(line, "time", found["time2"])
        if found.lastgroup:
            _note_carrier(line, found.lastgroup.rstrip("1234"), found[found.lastgroup])
    # Another process's line can start in the middle of an unfinished one.
    if line.rank is None and (inner := re.search(r"\[rank(\d{1,7})\]:", line.text)):
        line.rank = int(inner[1])


def _note_carrier(line: Line, field: str, value: str) -> None:
    if field == "time":
        line.stamp = line.stamp or find_stamp(value)
        return
    line.origin += f"{value}/"
    if field == "rank":
        line.rank = int(value)
    elif field == "label":
        line.label = int(value)
    elif field == "host":
        line.host = value.rstrip()
    else:
        pid, address = re.search(r"pid=(\d{1,8})", value), re.search(r"ip=([\d.]+)", value)
        rank = _ACTOR_RANK.search(value)
        line.pid = int(pid[1]) if pid else line.pid
        line.host = address[1] if address else line.host
        line.label = int(rank[1] or rank[2]) if rank else line.label


def _json_message(line: Line) -> str | None:
    """The message of a JSON record, whose other fields go into `line`."""
    try:
        record = json.loads(line.text)
    except (ValueError, RecursionError):
        return None
    for nested in ("jsonPayload", "record", "kubernetes"):
        if isinstance(record.get(nested), dict):
            record = record[nested] | record
    texts = [value for key in (*_MESSAGE_KEYS, *_TRACE_KEYS) if isinstance(value := record.get(key), str)]
    if not texts:
        return None
    if re.fullmatch(r"\d{1,7}", rank := str(record.get("rank", record.get("global_rank")))):
        _note_carrier(line, "rank", rank)
    if host := next((record[key] for key in ("host", "hostname", "node") if isinstance(record.get(key), str)), None):
        _note_carrier(line, "host", _valid(host))
    time = next((record[key] for key in _TIME_KEYS if key in record), None)
    line.stamp = line.stamp or (from_epoch(time) if isinstance(time, int | float) else find_stamp(str(time)))
    # Collectors mark whole streams as INFO, so only a warning's level is believed.
    level = str(record.get("level", record.get("levelname", record.get("severity", ""))))
    line.level = level if level.upper().startswith("WARN") else ""
    return _valid(re.sub(ESCAPES, "", "\n".join(text.rstrip() for text in texts))).translate(_TYPOGRAPHY)


def _valid(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no terminal or file can take."""
    return text.encode(errors="replace").decode()


def _pieces(text: str) -> Iterator[str]:
    """Bounds the work that an expression can do on one line."""
    start = 0
    while len(text) - start > MAX_PIECE:
        end = max(text.rfind(mark, start + MAX_PIECE // 2, start + MAX_PIECE) for mark in (". ", "; ", "\\n")) + 2
        end = end if end > start + 1 else start + MAX_PIECE
        yield text[start:end]
        start = end
    yield text[start:] if start else text


def _finished(line: Line) -> Line:
    if "&" in line.text:
        for entity, character in _ENTITIES:
            line.text = line.text.replace(entity, character)
    line.text = line.text.rstrip()
    line.body = line.text[line.start :]
    if line.body.endswith(" across cluster]"):  # Ray's count of the copies that it dropped
        line.body = line.body.rpartition(" [repeated ")[0]
    for _ in range(4):
        header = _HEADERS.match(line.body)
        if header is None:
            break
        line.body = line.body[header.end() :]
    if process := _PROCESS.search(line.text[line.start : line.start + 160]):
        line.host, line.pid = process["host"] or process["host2"], int(process["pid"] or process["pid2"])
    return line
