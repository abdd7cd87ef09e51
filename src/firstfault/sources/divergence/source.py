"""Training that has diverged."""

from firstfault.sources.observer import LiveJob, Observer
from firstfault.sources.source import Case, Claims, Source


class Divergence(Source):
    needs = "steps"

    def observer(self, job: LiveJob) -> Observer:
        from firstfault.sources.divergence.observer import DivergenceObserver

        return DivergenceObserver(job)

    def claims(self, case: Case) -> Claims:
        from firstfault.sources.divergence.claims import claims_of
        from firstfault.sources.steps.claims import trainings_in

        return claims_of(case.facts(trainings_in))


SOURCE = Divergence()
