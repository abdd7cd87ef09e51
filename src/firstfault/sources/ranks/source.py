"""Many ranks and hangs: which process started it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from firstfault.core.files import start_of
from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.source import Case, Claims, Source

if TYPE_CHECKING:
    from firstfault.sources.ranks.facts import Node

_PICKLE = rb"\x80[\x02-\x05].{0,12}\}.{0,200}(?:pg_config|pg_status|entries.{0,40}(?:frames|record_id))"
_JSON = rb'\s*\{.{0,400}"(?:pg_config|nccl_comm_state|collective_seq_id|comm_lib_version)"\s*:'


class Ranks(Source):
    def observer(self, job: LiveJob) -> Observer:
        from firstfault.sources.ranks.observer import RankObserver

        return RankObserver(job)

    def reads(self, path: str) -> bool:
        """Flight Recorder dumps, by their first kilobyte. Every log is put to this test, so it imports no parser."""
        start = start_of(path, 1024)
        return bool(re.match(_PICKLE if start[:1] == b"\x80" else _JSON, start, re.DOTALL))

    def claims(self, case: Case) -> Claims:
        if not case.folders and not case.claimed:
            return ()
        from firstfault.sources.ranks.claims import claims_of, nodes_in

        return claims_of(case.facts(nodes_in), case.runs, lambda: self._dumped(case), live=case.live)

    def _dumped(self, case: Case) -> list[Node]:
        from firstfault.sources.ranks.flight_recorder import read_dumps

        return read_dumps(filter(self.reads, case.claimed), case.gaps)


SOURCE = Ranks()
