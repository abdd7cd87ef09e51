"""How far training has got."""

from firstfault.sources.observer import LiveJob
from firstfault.sources.source import Case, Claims, Source
from firstfault.sources.steps.observer import StepObserver


class Steps(Source):
    needs = "steps"

    def observer(self, job: LiveJob) -> StepObserver:
        return StepObserver(job)

    def claims(self, case: Case) -> Claims:
        from firstfault.sources.steps.claims import claims_of, trainings_in

        return claims_of(case.facts(trainings_in))


SOURCE = Steps()
