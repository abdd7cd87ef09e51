"""`python __main__.py NAME SECONDS` runs one probe, in an interpreter that need not have firstfault installed."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    here = os.path.dirname(os.path.realpath(__file__))
    # Our file names must not hide the modules that a framework imports.
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != here]
    package = sys.modules["_firstfault_probes"] = types.ModuleType("_firstfault_probes")
    package.__path__ = [here]
    protocol = importlib.import_module(".protocol", package.__name__)
    protocol.tie_to_parent(int(sys.argv[2]))
    protocol.say("started")
    importlib.import_module(f".{sys.argv[1]}", package.__name__).main()
    protocol.say("finished")
    os._exit(0)  # the libraries' exit handlers are slow, and can hang on a broken GPU
