"""Takes what is private out of a report. The same thing always gets the same stand-in, such as `<host-2>`."""

from __future__ import annotations

import contextlib
import dataclasses
import getpass
import ipaddress
import os
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from firstfault.core.report import Report
from firstfault.render import private_patterns as private
from firstfault.render.named_secrets import patterns_for
from firstfault.render.plain import short_path

# Names that identify no one, and that are also ordinary words of a log.
_ANONYMOUS = re.compile(
    "localhost|root|users?|ubuntu|admin|runner|shared|public|work|workspace|data|app|home|host|node|gpu|cuda|"
    r"python|torch|ray|train|test|main|master|worker|model|default|secret|email|address|path|none|\d+"
)
# Code has names and calls where a command has its secrets, and those must not be hidden everywhere.
_DISTINCTIVE_SECRET = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!@#%^*+])[^()\[\]<>]{6,200}")
_OUR_WORDS = frozenset({"outcome", "cause", "confidence", "action", "role", "status", "problem", "mechanism", "event"})
_PATHS = frozenset({"file", "source"})


class Redactor:
    """Learns users, hosts and secrets from where they stand in some text, then hides them wherever they stand."""

    def __init__(self, texts: Iterable[str] = (), *, hosts: Iterable[str] = (), users: Iterable[str] = ()) -> None:
        self._stand_ins: dict[str, dict[str, str]] = {}
        self._kinds: dict[str, str] = {}
        for kind, names in (("host", hosts), ("user", users)):
            for name in names:
                self._learn(kind, name)
        secrets: set[str] = set()
        for text in texts:
            secrets.update(match["it"] for pattern in patterns_for(text) for match in pattern.finditer(text))
            for kind, patterns in (("host", private.HOSTS), ("user", private.USERS)):
                for match in (match for pattern in patterns for match in pattern.finditer(text)):
                    self._learn(kind, match["it"])
        self._known = _any_of(self._kinds)
        self._known_secrets = _any_of(filter(_DISTINCTIVE_SECRET.fullmatch, secrets))

    def hide(self, text: str, *, addresses: bool = True) -> str:
        """`text` with stand-ins. A version number needs `addresses=False`, since it may look like an address."""
        text = private.URL.sub(self._url, text)
        for pattern in (*patterns_for(text), self._known_secrets, *private.SECRETS):
            text = _replace(pattern, text, lambda match: self._stand_in("secret", match["it"]))
        for pattern in private.CONTENTS:
            text = _replace(pattern, text, lambda match: "<contents>")
        for kind, pattern in (("email", private.EMAIL), ("gpu", private.GPU_ID), ("address", private.MAC)):
            text = _replace(pattern, text, self._as(kind))
        for pattern in (private.IPV4, private.IPV6) if addresses else ():
            text = _replace(pattern, text, self._address)
        text = _replace(private.DOMAIN, text, lambda match: self.host(match["it"]))
        for pattern in private.HOSTS:
            text = _replace(pattern, text, lambda match: self.host(match["it"]))
        for pattern in (*private.USERS, *private.OWNED_FOLDERS):
            text = _replace(pattern, text, self._as("user"))
        return _replace(self._known, text, self._known_name)

    def host(self, name: str) -> str:
        """The stand-in for a host. A machine's short and full names share one."""
        if address := _parse_address(name):
            return name if address.is_loopback or address.is_unspecified else self._stand_in("address", str(address))
        if name == "localhost" or private.PUBLIC.match(name):
            return name
        short = name.partition(".")[0].lower()
        return self._stand_in("host", short if short in self._kinds else name.lower())

    def _learn(self, kind: str, name: str) -> None:
        if _parse_address(name):
            return
        for form in (name.lower(), name.lower().partition(".")[0]) if kind == "host" else (name.lower(),):
            distinctive = len(form) > 2 or (len(form) == 2 and not form.isalpha())
            if distinctive and not _ANONYMOUS.fullmatch(form):
                self._kinds.setdefault(form, kind)

    def _stand_in(self, kind: str, value: str) -> str:
        if re.fullmatch(r"<[a-z]+-\d+>", value):
            return value
        given = self._stand_ins.setdefault(kind, {})
        return given.setdefault(value if kind == "secret" else value.lower(), f"<{kind}-{len(given) + 1}>")

    def _as(self, kind: str) -> Callable[[re.Match[str]], str]:
        return lambda match: self._stand_in(kind, match["it"])

    def _known_name(self, match: re.Match[str]) -> str:
        name = match["it"]
        return self.host(name) if self._kinds.get(name.lower()) == "host" else self._stand_in("user", name)

    def _address(self, match: re.Match[str]) -> str:
        text = match["it"]
        if private.BEFORE_VERSION.search(match.string[max(match.start() - 12, 0) : match.start()]):
            return text
        for candidate in (text, text.removesuffix(":")):
            if _parse_address(candidate):
                return self.host(candidate) + text[len(candidate) :]
        return text

    def _url(self, match: re.Match[str]) -> str:
        path = match["path"] or ""
        if not match["login"] and "?" not in path and private.PUBLIC.match(match["host"] + path):
            return match[0]
        login = f"{self._stand_in('secret', match['login'])}@" if match["login"] else ""
        rest = "/<path>" if path.strip("/") else path
        return f"{match['scheme']}{login}{self.host(match['host'].strip('[]'))}{match['port'] or ''}{rest}"


def redact(report: Report) -> Report:
    """The report without private names, secrets, kernel arguments' values, or the lines around its evidence."""
    strings = list(_strings(report))
    hosts = [text for field, text in strings if field == "host"]
    redactor = Redactor(
        dict.fromkeys(text for _, text in strings), hosts=[*hosts, socket.gethostname()], users=_own_names()
    )

    def change(field: str, item: Any) -> Any:
        if field in ("before", "after"):
            return ()
        if field == "arguments":
            return tuple(dataclasses.replace(one, value="", points_to=None) for one in item if one.problem)
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            return dataclasses.replace(item, **{name: change(name, value) for name, value in vars(item).items()})
        if isinstance(item, tuple):
            return tuple(change(field, member) for member in item)
        if not isinstance(item, str) or field in _OUR_WORDS:
            return item
        if field == "host":
            return redactor.host(item)
        return redactor.hide(short_path(item) if field in _PATHS else item, addresses=field != "version")

    redacted: Report = change("", dataclasses.replace(report, timeline=(), saved=()))
    return redacted


def _strings(item: object, field: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(item, str):
        yield field, item
    elif isinstance(item, tuple):
        for member in item:
            yield from _strings(member, field)
    elif dataclasses.is_dataclass(item):
        for name, value in vars(item).items():
            yield from _strings(value, name)


def _any_of(words: Iterable[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![A-Za-z0-9])(?P<it>{choices})(?![A-Za-z0-9])", re.IGNORECASE)


def _own_names() -> list[str]:
    names = [os.path.basename(os.path.expanduser("~"))]
    with contextlib.suppress(KeyError, OSError):  # a container's user id may have no name
        names.append(getpass.getuser())
    return names


def _parse_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _replace(pattern: re.Pattern[str], text: str, stand_in: Callable[[re.Match[str]], str]) -> str:
    """Replace the group `it` of each match, and keep the rest of the match."""

    def whole(match: re.Match[str]) -> str:
        return text[match.start() : match.start("it")] + stand_in(match) + text[match.end("it") : match.end()]

    return pattern.sub(whole, text)
