"""A module, which is a header and its source, depends only on modules below it."""

import graphlib
import re

from recorder.harness import ROOT

RECORDER = ROOT / "recorder"


def module_of(name, includer):
    folders = (includer.parent, RECORDER / "proxy", RECORDER, RECORDER / "checks")
    path = next(folder / name for folder in folders if (folder / name).exists())
    return str(path.resolve().relative_to(RECORDER.resolve()).with_suffix(""))


def test_no_includes_run_in_a_circle():
    modules = graphlib.TopologicalSorter()
    for path in RECORDER.rglob("*.[ch]"):
        own = module_of(path.name, path)
        modules.add(own, *{module_of(name, path) for name in re.findall(r'#include "(.+)"', path.read_text())} - {own})
    order = list(modules.static_order())  # Its error names a circle.
    assert order.index("proxy/table") < order.index("proxy/work")
