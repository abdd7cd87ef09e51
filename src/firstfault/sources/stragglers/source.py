"""Slow ranks."""

from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.source import Case, Claims, Source


class Stragglers(Source):
    needs = "stragglers"

    def observer(self, job: LiveJob) -> Observer:
        from firstfault.sources.stragglers.observer import StragglerObserver

        return StragglerObserver(job)

    def claims(self, case: Case) -> Claims:
        from firstfault.sources.stragglers.claims import claims_of
        from firstfault.sources.stragglers.facts import KIND, VERSION, Timings

        return claims_of(case.parts(KIND, VERSION, Timings))


SOURCE = Stragglers()
