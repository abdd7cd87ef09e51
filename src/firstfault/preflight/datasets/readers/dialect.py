"""Works out from a table's first lines what separates its cells and which row, if any, is its header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from firstfault.preflight.datasets.readers.cells import is_numeric, parse_atom
from firstfault.preflight.datasets.readers.text import LONGEST_RECORD
from firstfault.preflight.datasets.rules import folded

Row = list[str]

_NO_DELIMITER = "\x1f"
_SAMPLE = 1 << 16
_ROWS = 200
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    header: Row | None = None
    skipped: int = 0
    """How many rows, blank ones apart, come before the data."""
    width: int = 0
    fit: float = 0
    """The share of the first rows that have that width."""
    numeric: frozenset[int] = frozenset()
    """The columns that hold numbers."""

    def reader(self, lines: Iterable[str]) -> Any:
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        quoting: Any = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True)

    @property
    def names(self) -> list[str]:
        """A column without a name has its number, from 0."""
        header = self.header or [""] * self.width
        cells = [header[0].lstrip("# "), *header[1:]] if header else []
        return [cell.strip().strip("\ufeff") or str(index) for index, cell in enumerate(cells)]


def is_blank(row: Row) -> bool:
    """The fence of a table that was copied from Markdown counts as blank."""
    text = "".join(row).strip()
    return not text or text.startswith("```")


def detect(start: str, delimiter: str | None, names: Iterable[str]) -> Dialect:
    """`names` are the columns that the user has named, which mark the header beyond doubt."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    start = start[: start.find("\n", _SAMPLE) + 1 or None].replace("\0", "\ufffd")
    lines, hints = [line + "\n" for line in start.split("\n")], {folded(name) for name in names}
    if delimiter is not None:
        return max((_fitted(Dialect(delimiter, quoted), lines, hints) for quoted in (True, False)), key=_merit)
    # Many tab-separated files treat a quotation mark as any other character.
    guesses = [Dialect("\t"), Dialect("\t", quoted=False), Dialect(";"), Dialect("|"), Dialect(",")]
    tried = [_fitted(guess, lines, hints) for guess in guesses if guess.delimiter in start]
    single, spaced = (_fitted(Dialect(mark), lines, hints) for mark in (_NO_DELIMITER, " "))
    # Under a lone name, cells such as `1|2|3` are lists, and not a table that has a title and no header.
    is_lone_name = single.header and not any(guess.delimiter in single.names[0] for guess in guesses)
    tables = [one for one in tried if one.width > 1 and (one.header or not is_lone_name)]
    is_named = single.header and any(folded(name) in hints for name in single.names)
    if spaced.header and spaced.width > 1 and spaced.fit > 0.9 and not is_named:
        tables.append(spaced)
    return max(tables, key=_merit, default=single)


def _merit(dialect: Dialect) -> tuple[bool, float]:
    return dialect.header is not None and dialect.fit > 0.5, dialect.fit


def _fitted(dialect: Dialect, lines: Sequence[str], hints: set[str]) -> Dialect:
    rows = list(islice(_rows(dialect, lines), _ROWS))
    if not rows:
        return dialect
    dialect = replace(dialect, numeric=_numeric_columns(rows[len(rows) // 2 :][:30]))
    index = _header_index(rows, dialect.numeric, hints)
    usual = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    if index is None:
        return replace(dialect, width=usual, fit=sum(len(row) == usual for row in rows) / len(rows))
    header = rows[index]
    while len(header) > 1 and all(is_blank(row[len(header) - 1 :]) for row in rows[index:]):
        header = header[:-1]  # Each line ends in a separator.
    fit = sum(len(row) == len(header) or is_blank(row[len(header) :] or ["x"]) for row in rows) / len(rows)
    return replace(dialect, header=header, skipped=index + 1, width=len(header), fit=fit)


def _rows(dialect: Dialect, lines: Sequence[str]) -> Iterator[Row]:
    """A row that can't be parsed counts, as it does when the file is read, and has no cells."""
    reader = dialect.reader(lines)
    while True:
        try:
            if not is_blank(row := next(reader)):
                yield row
        except csv.Error:
            yield []
        except StopIteration:
            return


def _header_index(rows: Sequence[Row], numeric: frozenset[int], hints: set[str]) -> int | None:
    """The header has words above the numbers. Title rows have fewer, and data comes only after it."""
    best: tuple[tuple[int, int, int], int] | None = None
    for index, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        numbers = [is_numeric(cell) for cell in row]
        words = [n for n, cell in enumerate(row) if not numbers[n] and parse_atom(cell) is not None]
        named = sum(folded(row[n].lstrip("# ")) in hints for n in words)
        above = len(numeric.intersection(words))
        if named or (words and not any(numbers)) or (above and index == 0):
            score = (named, above, len(words))
            if row and re.match(r"sep=.?$", row[0]):
                continue
            if best is None or score > best[0] or (score == best[0] and numeric and not named):
                best = (score, index)
        elif any(numbers) and (numbers[0] or (best and best[0][2] >= len(row)) or not words):
            break
    if best and numeric and best[0][:2] == (0, 0) and len(rows[best[1]]) > max(numeric):
        return None  # A first row of data whose numbers are all missing.
    return best[1] if best else None


def _numeric_columns(rows: Sequence[Row]) -> frozenset[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for index, cell in enumerate(row):
            votes[index] += 1 if is_numeric(cell) else 0 if parse_atom(cell) is None else -1
    return frozenset(index for index, vote in votes.items() if vote > 0)
