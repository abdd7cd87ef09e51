"""One entry of the catalogue."""

from dataclasses import dataclass
from enum import Flag, auto

from firstfault.catalogue.signature import Signature
from firstfault.core.report import Action

RECORD = "firstfault run -- COMMAND"


class Trait(Flag):
    """What rules may ask of a cause. No rule outside the catalogue names a cause itself."""

    NONE = 0
    ASSERTED = auto()
    """A kernel's assertion can show it."""
    BAD_ACCESS = auto()
    """A kernel followed a pointer that it must not."""
    REFUSED_LAUNCH = auto()
    """The driver refuses the launch at once."""
    GENERIC = auto()
    """It says how a process failed, and leaves open why."""
    WAITING = auto()
    """Processes wait for something, and the job may yet go on."""
    LATE_RANK = auto()
    """What they wait for is a rank that is alive."""
    NETWORK = auto()
    """What they wait for is the link between them."""
    CRASH = auto()
    """A process died of a signal of its own making."""
    STOP = auto()
    """Somebody told the job to end."""
    LOST = auto()
    """A process is gone, and nothing shows why."""
    OOM_KILL = auto()
    """The kernel can kill a process for it."""
    EXCEPTION = auto()
    """All that is known is the program's own error."""
    BARE_EXIT = auto()
    """All that is known is that the job exited with an error."""
    HARDWARE = auto()
    MAY_BE_HARDWARE = auto()
    """A broken card or node can look like it."""
    GPU_SHORTAGE = auto()
    MEMORY_USE = auto()
    """The history of memory bears on it."""
    FULL_STORAGE = auto()
    BAD_HANDLE = auto()
    GPU_CONTENTION = auto()
    """A rank can meet it by itself while its peers only wait."""
    PROBED = auto()
    """Programs try for such things, and warn when they must do without."""
    OPTIONAL_LIBRARY = auto()
    """A library can be missing without any harm."""
    CPU_FALLBACK = auto()
    """Programs go on without the GPU, and fail on the CPU in their own ways."""
    WORKED_AROUND = auto()
    """Programs catch it and try another way."""
    CHRONIC = auto()
    """Worth saying even of a job that has not failed."""
    GRADUAL = auto()
    """It builds up over many steps, so only a job that has taken some can have it."""
    VARIED = auto()
    """Many unrelated errors have it, and only their words tell them apart."""
    LASTING = auto()
    """The job can run on to its end with it, and is ruined all the same."""
    NOT_FINITE = auto()
    """It only shows a NaN or an infinity that was made earlier."""
    GAP = auto()
    """It is about our evidence, not about the job."""

    ENDING = CRASH | STOP | LOST
    """More often than not, the last step of some other failure."""
    KERNEL_FAULT = ASSERTED | BAD_ACCESS


@dataclass(frozen=True, kw_only=True)
class Cause:
    """A cause's page, its advice and the messages that show it."""

    id: str = ""
    family: str = ""
    """`catalogue.get` fills both in, by the file's name."""
    title: str = ""
    """Where the id's words won't do."""
    action: Action = "fix"
    """Most causes are the job's own, and come back at a retry."""
    meaning: str
    """Markdown, like `confirm` and `fix`."""
    confirm: str
    fix: str
    advice: tuple[str, ...]
    """Short sentences for a report."""
    settle: str = RECORD
    """The one command that shows whether this is the cause."""
    traits: Trait = Trait.NONE
    element: str = ""
    """Where a value is out of range, what such a value is called."""
    machine_facts: str = ""
    """An expression for the names of the machine's saved facts that bear on it."""
    signatures: tuple[Signature, ...] = ()
    remedies: tuple[Signature, ...] = ()
    """For a message whose signature has no remedy: the first of these that fits it and its traceback."""
    leads_to: tuple[str, ...] = ()
    """Causes that can be mere effects of this one, even when they are printed before it."""
    clues: str = ""
    """An expression. Where it matches a symptom's traceback, this cause moves up among the symptom's suspects."""
