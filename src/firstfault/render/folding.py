"""Folds what many ranks or hosts say alike into one entry."""

import re
from collections.abc import Iterable, Sequence

from firstfault.core.grouping import grouped
from firstfault.core.report import Check, Evidence, Report
from firstfault.core.values import value_type
from firstfault.core.wording import ranks_text
from firstfault.render import words
from firstfault.render.gist import gist

# What differs between ranks that met the same error. Small numbers stay: they are error codes and signals.
_PER_RANK = (
    r"(?i)(?:rank|device|cuda|gpu|pid|peer|process|task)[\W_]{0,3}\d+|\[\d+\]|0x[0-9a-f]+"
    r"|\d+(?:[.:]\d+){2,}|\d{4,}(?:\.\d+)?"
)
_COMPARED = 2000


@value_type
class Alike:
    """Lines that say the same thing. `first` stands for them all."""

    members: tuple[Evidence, ...]

    @property
    def first(self) -> Evidence:
        return self.members[0]

    @property
    def who(self) -> str:
        hosts = sorted({member.host for member in self.members if member.host})
        ranks = ranks_text(member.rank for member in self.members)
        return ranks or (hosts[0] if len(hosts) == 1 else words.counted(len(hosts), "host") if hosts else "")

    @property
    def repeats(self) -> str:
        """How often the line came, unless that is just once from each rank."""
        count = sum(member.count for member in self.members)
        return f"{count:,} times" if count > len({(member.rank, member.host) for member in self.members}) else ""


def fold_evidence(lines: Iterable[Evidence]) -> list[Alike]:
    """Group lines that differ only by who printed them and when, in the order of their first appearance."""
    return [Alike(tuple(group)) for group in grouped(lines, _likeness).values()]


def _likeness(line: Evidence) -> object:
    text = gist(line)
    if line.rank is not None or line.host:
        text = re.sub(_PER_RANK, "#", text[:_COMPARED].replace(line.host or "\0", "#"))
    return text, line.site and (line.site.file, line.site.line)


def most_telling(groups: Sequence[Alike], count: int) -> list[Alike]:
    """Up to `count` of the groups, in their order. What each rank met first goes before its further complaints."""
    firsts = {group.who: index for index, group in reversed(list(enumerate(groups)))}
    best = sorted(range(len(groups)), key=lambda index: firsts[groups[index].who] != index)
    return [groups[index] for index in sorted(best[:count])]


def lines_that_matter(report: Report) -> list[tuple[str, Alike]]:
    """Each line that the report cites, once and folded, as a `symptom`, as `evidence` of a fault or as a `warning`."""
    symptoms = dict.fromkeys(report.symptoms)
    roles = {
        "evidence": dict.fromkeys(line for one in report.findings for line in one.evidence if line not in symptoms),
        "symptom": symptoms,
        "warning": dict.fromkeys(line for one in report.warnings for line in one.evidence),
    }
    return [(role, group) for role, lines in roles.items() for group in fold_evidence(lines)]


def fold_checks(checks: Iterable[Check]) -> list[tuple[Check, str]]:
    """Each distinct result, the worst first, with the hosts that gave it where there are several."""
    groups: dict[Check, list[str]] = {}
    for check in checks:
        hosts = groups.setdefault(Check(check.name, check.status, check.seen, check.wanted), [])
        hosts += [check.host] if check.host and check.host not in hosts else []
    several = len({host for hosts in groups.values() for host in hosts}) > 1
    order = ("failed", "warning", "passed", "skipped")
    return [
        (check, (", ".join(hosts) if len(hosts) < 3 else f"{len(hosts):,} hosts") if several else "")
        for check, hosts in sorted(groups.items(), key=lambda group: order.index(group[0].status))
    ]
