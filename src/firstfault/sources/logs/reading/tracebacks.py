"""Follows Python tracebacks line by line: plain, IPython's and Rich's, chained, and interleaved across ranks."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from firstfault.core.report import Frame
from firstfault.core.values import value_type
from firstfault.sources.logs.facts import Trace
from firstfault.sources.logs.reading.lines import Line

TEXTS = ("traceback (most recent call last)", "Error:", "Exception:", ", line ", "exception ignored", "logging error")

_MAX_FRAMES = 200
_MAX_STRAY_LINES = 200
_MAX_OPEN = 4096

_FRAME = re.compile(r"""File ["']?(?P<file>[^"']+?)["']?, line (?P<line>\d{1,9})(?:,? in(?: (?P<function>.+))?)?$""")
_OTHER_FRAMES = (
    re.compile(r"(?:File )?(?P<file>\S+\.pyx?):(?P<line>\d{1,9}),? in (?P<function>[\w.<>]+)"),
    re.compile(r"(?:Cell |Input )(?P<file>In ?\[\d+\]),(?: line (?P<line>\d{1,9}))?(?:,? in (?P<function>[\w.<>]+))?"),
    re.compile(r"(?P<file><ipython-input[^>]*>|\S+\.pyx?) in (?P<function>[\w.<>]+)(?P<line>)"),
)
_ARROW = re.compile(r"(?:-+>|❱) *(\d{1,9}) (.*)")
_NAMED = r"(?:[A-Za-z_][\w<>]*\.)*(?:[A-Z_]\w*)?(?:Error|Exception|Interrupt|NotMet)(?:\(\w+\))?"
_EXCEPTION = re.compile(rf"(?P<name>{_NAMED})(?::(?: |$)|$)")
_ANY_CLASS = re.compile(
    r"(?P<name>(?:[a-z_]\w*\.)+(?:[A-Z]\w*|\w*error|timeout)|(?:[A-Z][a-z\d]+){2,}|Empty)(?::(?: |$)|$)"
)
_METRIC = re.compile(r"\w+: -?\d*\.\d+(?:e-?\d+)?%?(?:[,|\s].*)?")
_LINK = re.compile(r"During handling of the above|The above exception was the direct cause")
_IGNORED = re.compile(r"Exception ignored|--- Logging error|Error in atexit|Error in sys.excepthook")
# Python and JAX print what these raise, and carry on.
_CATCHERS = ("_run_finalizers", "_exitfunc", "__del__", "discover_pjrt_plugins")
_REPORTERS = re.compile(r"[/\\](?:wandb|tqdm|tensorboardX?|mlflow|comet_ml|neptune|clearml|usage)[/\\]")
# A traceback that starts at the top of such a module was caught there, while the program imported it.
_IMPORTED = re.compile(r"-packages[/\\](?!.*(?:main|launch|server|run|train|cli))")
# An installed command's script and `python -m` catch nothing, whatever warning stands above their traceback.
_STARTERS = re.compile(r"/bin/[^/.]+$|\brunpy(?:\.py|>)$")
_TOP_LEVEL = ("<module>", "_run_module_as_main", "_bootstrap", "<cell")

Kind = Literal["outside", "frame", "code", "exception"]


@dataclass
class Unfinished:
    """A traceback whose exception has not come yet."""

    line: Line
    number: int
    chain: int
    handled: bool
    logged: bool
    frames: list[Frame] = field(default_factory=list)
    lead: str = ""
    """A prefix that no launcher we know adds, as the frames show it."""
    flat: bool = False
    """Pasting has lost its indentation."""
    wants_source: bool = False
    last: int = 0
    fatal: bool = False
    """Hydra prints it, without the top level's frames, and then exits."""
    outlived: bool = False
    """The log went on for long without it."""

    @property
    def outermost(self) -> Frame:
        return self.frames[0] if self.frames else Frame("", None, "")

    @property
    def in_thread(self) -> bool:
        """Python prints a thread's exception, and the process carries on without that thread."""
        return self.outermost.file.endswith("threading.py")

    @property
    def is_excused(self) -> bool:
        """Whether the program does not depend on the code that raised."""
        reporter = self.in_thread and any(_REPORTERS.search(frame.file) for frame in self.frames[:4])
        reporter |= self.outermost.file.endswith("resource_tracker.py")
        return self.handled or reporter or self.outermost.function in _CATCHERS

    def trace(self, exception: str) -> Trace:
        file, function = self.outermost.file, self.outermost.function
        top = self.fatal or (function.startswith(_TOP_LEVEL) and not (self.in_thread or _IMPORTED.search(file)))
        uncaught = top and not self.handled and (bool(_STARTERS.search(file)) or not self.logged)
        return Trace(tuple(reversed(self.frames)), exception, self.chain, uncaught, self.number)


@value_type
class Raised:
    """An exception's line."""

    trace: Trace
    message: str
    handled: bool


class Tracebacks:
    """The open tracebacks of one file, by the process that prints each."""

    def __init__(self) -> None:
        self._open: dict[str, Unfinished] = {}
        self._chains = 0
        self._ended: dict[str, Unfinished] = {}
        self._linked: dict[str, Unfinished] = {}
        """Those that the process's next traceback is chained to."""
        self._ignored: dict[str, int] = {}
        self.abandoned: list[Unfinished] = []

    @property
    def active(self) -> bool:
        return bool(self._open)

    def feed(self, line: Line, number: int, previous: Line | None) -> tuple[Kind, Raised | None]:
        """What part of a traceback this line is. `previous` is the line before it, where this one may start one."""
        self._expire(number)
        opened = self._open.get(line.origin)
        body = _without_lead(line.body, opened.lead if opened else "")
        content = body.strip(" \t│|")
        if "Traceback (most recent call last)" in content:
            self._start(line, number, previous)
            return "frame", None
        if self._note_link(line.origin, content, number):
            return "frame", None
        if frame := _frame(content, opened is not None):
            if opened or _FRAME.match(content):
                _add_frame(opened or self._start(line, number, previous), frame, body, number)
            return "frame", None
        if raised := self._exception(line, body, content, opened):
            return "exception", raised
        return ("code" if opened and _take_code(opened, body, content, number) else "outside"), None

    def chain_of(self, origin: str) -> int:
        """The chain of this process's open traceback."""
        return self._open[origin].chain if origin in self._open else 0

    def finish(self) -> None:
        """The file has ended."""
        self._expire(None)

    def _start(self, line: Line, number: int, previous: Line | None) -> Unfinished:
        # A data loader raises its worker's exception again, with the worker's traceback as the message.
        wrapper = self._ended.get(line.origin) if "Original Traceback" in line.text else None
        if link := wrapper or self._linked.pop(line.origin, None):
            chain, handled, logged = link.chain, link.handled, link.logged
        else:
            self._chains += 1
            warning = previous.text if previous and previous.origin == line.origin and previous.mild else ""
            ignored = number - self._ignored.pop(line.origin, -99) <= 6
            chain, handled = self._chains, ignored or line.mild
            logged = bool(re.search(r"(?i)\berror|exception|fail", warning))
        fatal = previous is not None and previous.body.startswith("Error executing job with overrides")
        fatal |= bool(wrapper and wrapper.trace("").uncaught)
        opened = Unfinished(line, number, chain, handled, logged, last=number, fatal=fatal)
        if len(self._open) < _MAX_OPEN:
            self._open[line.origin] = opened
        return opened

    def _note_link(self, origin: str, content: str, number: int) -> bool:
        if _LINK.match(content) and origin in self._ended:
            self._linked[origin] = self._ended[origin]
            return True
        if _IGNORED.match(content):
            self._ignored = {origin: number} if len(self._ignored) > _MAX_OPEN else self._ignored | {origin: number}
        return False

    def _exception(self, line: Line, body: str, content: str, opened: Unfinished | None) -> Raised | None:
        found = _EXCEPTION.match(content)
        is_bare = not (opened or ":" in content)
        if found and (found["name"] == "Error" or (is_bare and found["name"] != "KeyboardInterrupt")):
            found = None
        if not found and opened and opened.frames and not body.startswith(" "):
            found = None if opened.flat and opened.wants_source else _ANY_CLASS.match(content)
        if not found or (opened is None and _METRIC.fullmatch(content)):
            return None
        if opened is None:
            self._chains += 1
            opened = Unfinished(line, 0, self._chains, line.mild, logged=True)
        self._open.pop(line.origin, None)
        if len(self._ended) > _MAX_OPEN:
            self._ended.clear()
        self._ended[line.origin] = opened
        return Raised(opened.trace(found["name"]), content, opened.is_excused)

    def _expire(self, number: int | None) -> None:
        """Gives up the oldest traceback when nothing has been added to it for long, and all of them at the end."""
        while self._open:
            origin, opened = next(iter(self._open.items()))
            if number is not None and number - opened.last <= _MAX_STRAY_LINES:
                return
            del self._open[origin]
            opened.outlived = number is not None
            self.abandoned.append(opened)


def _without_lead(body: str, lead: str) -> str:
    if lead and re.sub(r"\d", "0", body[: len(lead)]) == re.sub(r"\d", "0", lead):
        return body[len(lead) :].removeprefix(" ")
    return body


def _frame(content: str, inside: bool) -> Frame | None:
    found = _FRAME.search(content) if ", line " in content else None
    if found is None and inside:
        found = next(filter(None, (form.match(content) for form in _OTHER_FRAMES)), None)
    if found is None:
        return None
    return Frame(found["file"], int(found["line"]) if found["line"] else None, found["function"] or "<module>")


def _add_frame(opened: Unfinished, frame: Frame, body: str, number: int) -> None:
    if len(opened.frames) >= _MAX_FRAMES:
        del opened.frames[_MAX_FRAMES // 2]
    opened.frames.append(frame)
    lead, found, _ = body.partition('File "')
    opened.lead = opened.lead or (lead.rstrip() if found else "")
    opened.flat = not body.startswith((" ", "\t")) and bool(_FRAME.match(body))
    opened.wants_source, opened.last = True, number


def _take_code(opened: Unfinished, body: str, content: str, number: int) -> bool:
    """Whether the line is source code. The first such line after a frame is that frame's."""
    arrow = _ARROW.match(content)
    numbered = bool(re.match(r"\d+(?: |$)", content))
    if not (arrow or numbered or body.startswith(("  ", "\t", "│")) or (opened.flat and opened.wants_source)):
        return False
    if opened.frames and arrow:
        opened.frames[-1] = replace(opened.frames[-1], line=int(arrow[1]), source=arrow[2].strip(" │"))
    elif opened.frames and opened.wants_source and content and not numbered:
        opened.frames[-1] = replace(opened.frames[-1], source=content[:300])
    opened.wants_source = False
    if opened.frames and number - opened.last <= 12:
        opened.last = number
    return True
