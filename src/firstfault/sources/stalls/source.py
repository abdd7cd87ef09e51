"""Stalls."""

from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.source import Case, Claims, Source


class Stalls(Source):
    needs = "stalls"

    def observer(self, job: LiveJob) -> Observer | None:
        from firstfault.sources.stalls.observer import StallObserver

        return StallObserver(job) if job.options.hang_after else None

    def claims(self, case: Case) -> Claims:
        from firstfault.sources.stalls.claims import claims_of
        from firstfault.sources.stalls.facts import KIND, VERSION, Standstill

        return claims_of(case.parts(KIND, VERSION, Standstill))


SOURCE = Stalls()
