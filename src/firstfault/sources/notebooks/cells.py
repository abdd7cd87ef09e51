"""A notebook's cells: code that is in no file."""

from collections.abc import Mapping
from dataclasses import replace

from firstfault.core.report import Frame
from firstfault.core.values import value_type

KIND, VERSION = "cells", 1


@value_type
class Cell:
    """Code that is in no file."""

    title: str
    lines: Mapping[str, str]
    """By number."""


def in_cell(cells: Mapping[str, Cell], frame: Frame) -> Frame:
    """A frame in a cell gets the cell's title and its line. `cells` is by the made-up name of the cell's file."""
    cell = cells.get(frame.file)
    return replace(frame, file=cell.title, source=cell.lines.get(str(frame.line)) or frame.source) if cell else frame
