"""Settles which rules hold for which columns, and refuses a rule that would check nothing."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from firstfault.core.errors import FirstfaultError
from firstfault.core.grouping import grouped
from firstfault.core.wording import counted, listed
from firstfault.preflight.datasets.pieces import Field, Source
from firstfault.preflight.datasets.rules import Option, Rule, folded


class Bounds:
    """All that is asked of one column."""

    def __init__(self, limit_rule: Rule | None, length_rule: Rule | None, ignore_rules: Iterable[Rule]) -> None:
        self.limit_rule, self.length_rule = limit_rule, length_rule
        self.limit = int(limit_rule.values[0]) if limit_rule else None
        self.max_length = int(length_rule.values[0]) if length_rule else None
        self.ignored = [value for rule in ignore_rules for value in rule.values]


def is_label(name: str) -> bool:
    return bool(re.search(r"label|target|class|(ner|pos|chunk)_tag|(^|[^a-z])y($|[^a-z])", name.casefold()))


def has_token_labels(name: str) -> bool:
    """Whether a column of lists is named as trainers name the targets of each token."""
    return bool(re.search(r"(^|[_.])(labels?|label_ids)$", folded(name)))


def is_id(field: Field) -> bool:
    """Whether a column is taken to index a table, where the user has not said which do."""
    return field.kind == "integer" and not re.search("label|dense", field.name.casefold())


class Plan:
    """The rules, fitted to the files' columns."""

    def __init__(self, rules: Sequence[Rule], sources: Sequence[Source]) -> None:
        self._sources = sources
        self.fields = _distinct(sources)
        self._names = {field.name for field in self.fields}
        self._integers = {field.name for field in self.fields if field.kind == "integer"}
        self._split: set[str] = set()
        self._bounds: dict[Field, Bounds] = {}
        self._rules = [single for rule in rules for single in self._spread(rule)]
        self._by_name = grouped(enumerate(self._rules), lambda entry: _key(entry[1]))
        self._has_limits = any(rule.option in ("limit", "max-length") for rule in rules)
        self.fields += [part for field in self.fields if self.splits(field) for part in field.split()]
        self.verify(final=False)

    def splits(self, field: Field) -> bool:
        return field.name in self._split and field.width is not None

    def wants(self, field: Field, *, typed: bool = True) -> bool:
        """A column declared as integers can hold no NaN, so with limits given it is read only if one is for it."""
        if field.kind == "other" or self._holding("skip", field):
            return False
        if not typed or not self._has_limits or field.kind == "float" or self.splits(field):
            return True
        bounds = self.bounds(field)
        return bounds.limit is not None or bounds.max_length is not None

    def bounds(self, field: Field) -> Bounds:
        if field not in self._bounds:
            limit, length = (self._strongest(option, field) for option in ("limit", "max-length"))
            self._bounds[field] = Bounds(limit, length, self._holding("ignore", field))
        return self._bounds[field]

    def verify(self, seen: Iterable[Field] = (), *, final: bool) -> None:
        """Refuse a typed rule that matches no column. A name that later rows could still bring waits until `final`."""
        fields = [*self.fields, *seen]
        if self._rules and not fields:
            raise FirstfaultError(f"{self._sources[0].path} is empty: it has no columns to check")
        patient = not final and any(source.open_ended for source in self._sources)
        for rule in self._rules:
            if rule.origin or any(self._covers(rule, field) for field in fields):
                continue
            if not patient or _near(rule, fields):
                bare = rule.option == "limit" and all(source.lone for source in self._sources)
                hint = " (a bare array is named after its file; --limit N is for all of them)" if bare else ""
                raise FirstfaultError(_unmatched(rule, fields) + hint)

    def gaps(self) -> list[tuple[Source, str]]:
        """Each file that lacks a column which a limit checks in other files, or has it with no numbers in it."""
        shared = [field for source in self._sources if not source.lone for field in source.fields]
        limited = {folded(field.name): field.name for field in shared if self.is_limited(field)}
        gaps = []
        for source in self._sources:
            if source.fields and not source.lone and not source.open_ended:
                numeric = {folded(field.name) for field in source.fields if field.kind != "other"}
                gaps += [(source, limited[name]) for name in sorted(limited.keys() - numeric)]
        return gaps

    def is_limited(self, field: Field) -> bool:
        return self.splits(field) or self.bounds(field).limit is not None

    def _covers(self, rule: Rule, field: Field) -> bool:
        if rule.option != "skip" and field.kind == "other":
            return False
        if rule.pattern is None:
            # A shard with a null in it often has floats where the others have integers.
            return field.kind == "integer" or field.name in self._integers or rule.option == "ignore"
        whole = field.name.rpartition("[")[0]
        if whole in self._split and rule.option != "max-length" and self._covers(rule, replace(field, name=whole)):
            return True
        return rule.matches(field.name) and not self._is_twin(rule, field)

    def _is_twin(self, rule: Rule, field: Field) -> bool:
        """Where a file has both `X` and `x`, each name means itself alone."""
        if rule.pattern == field.name or rule.pattern not in self._names:
            return False
        return any({rule.pattern, field.name} <= {one.name for one in source.fields} for source in self._sources)

    def _holding(self, option: Option, field: Field) -> list[Rule]:
        keys = {None, folded(field.name), folded(field.name.rpartition("[")[0])}
        entries = sorted(entry for key in keys for entry in self._by_name.get(key, ()))
        return [rule for _, rule in entries if rule.option == option and self._covers(rule, field)]

    def _strongest(self, option: Option, field: Field) -> Rule | None:
        """A typed rule beats a file's, a name beats a pattern, and then the last one wins."""
        ranked = sorted(self._holding(option, field), key=lambda rule: (not rule.origin, _precision(rule, field)))
        return ranked[-1] if ranked else None

    def _spread(self, rule: Rule) -> list[Rule]:
        """A list of table sizes, as one rule for each column."""
        if rule.option != "limit" or len(rule.values) == 1:
            return [rule]
        fields = [field for field in self.fields if self._covers(rule, field) and (rule.pattern or is_id(field))]
        if not fields:
            raise FirstfaultError(_unmatched(rule, self.fields))
        if self._are_whole_tables(fields, len(rule.values)):
            self._split.update(field.name for field in fields)
            tables = [field.split() for field in fields]
        elif len(fields) == len(rule.values):
            tables = [_in_table_order(fields)]
        else:
            remedy = "use --limit COLUMN=N" if rule.origin else "give one for each, with no commas inside a size"
            raise FirstfaultError(
                f"{rule.origin or rule} lists {len(rule.values)} table sizes for {counted(len(fields), 'column')} "
                f"({listed((field.name for field in fields), 60)}); {remedy}"
            )
        return [
            replace(rule, pattern=field.name, values=(size,))
            for table in tables
            for field, size in zip(table, rule.values, strict=True)
        ]

    def _are_whole_tables(self, fields: Sequence[Field], count: int) -> bool:
        """Whether each file has one such array, with a position for each size."""
        alone = all(sum(field in source.fields for field in fields) <= 1 for source in self._sources)
        return alone and all(field.width == count for field in fields)


def _distinct(sources: Sequence[Source]) -> list[Field]:
    """Each column once, as the file describes it in which it is nearest to holding ids."""
    ranks = ("other", "boolean", "float", "integer")
    namesakes = grouped((field for source in sources for field in source.fields), lambda field: field.name)
    return [max(fields, key=lambda field: ranks.index(field.kind)) for fields in namesakes.values()]


def _key(rule: Rule) -> str | None:
    """Thousands of shards bring as many rules, so one for a plain name is looked up and not tried on every column."""
    return None if rule.is_glob else folded(rule.pattern or "")


def _precision(rule: Rule, field: Field) -> int:
    return 0 if rule.pattern is None else 2 if folded(rule.pattern) == folded(field.name) else 1


def _in_table_order(fields: list[Field]) -> list[Field]:
    """The file's order; but names that differ only by a number go by it, as shells and writers put c10 before c2."""
    if len({re.sub(r"[0-9]+", "0", field.name) for field in fields}) > 1:
        return fields
    return sorted(fields, key=lambda field: [int(digits) for digits in re.findall(r"[0-9]{1,18}", field.name)])


def _near(rule: Rule, fields: Sequence[Field]) -> str | None:
    names = {folded(field.name): field.name for field in fields}
    close = difflib.get_close_matches(folded(rule.pattern or ""), names, n=1, cutoff=0.75)
    return names[close[0]] if close else None


def _unmatched(rule: Rule, fields: Sequence[Field]) -> str:
    names = listed((field.name for field in fields), 60) or "none"
    if rule.pattern is None:
        return f"{rule.origin or rule} names no column, and none holds integers; write COLUMN=N with one of: {names}"
    for field in fields:
        if rule.matches(field.name):
            return f"{rule}: column {field.name} holds {field.dtype}, not numbers"
    guess = f" (did you mean {near}?)" if (near := _near(rule, fields)) else ""
    return f"{rule}: no such column{guess}; the columns are: {names}"
