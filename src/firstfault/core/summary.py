"""What `summary` answers. Its JSON form is a public contract: add to it, never rename or remove."""

from firstfault.core.values import value_type


@value_type
class Group:
    """The failed runs whose first faults share a cause, a line, a host or a GPU."""

    name: str
    runs: int
    jobs: int
    """How many different commands those runs had."""
    hosts: int
    gpus: int
    causes: dict[str, int]
    latest: str
    """The folder of the one that started last."""
    stands_out: bool = False
    """For a host or a GPU, its faults follow it from job to job. For a line, they follow the job from GPU to GPU."""


@value_type
class Summary:
    """Each list of groups has those that stand out first, and then the largest."""

    runs: int
    failed: int
    healthy: int
    unknown: int
    """These include the runs that have no report yet."""
    damaged: int
    damaged_runs: tuple[str, ...]
    by_cause: tuple[Group, ...]
    by_line: tuple[Group, ...]
    by_host: tuple[Group, ...]
    by_gpu: tuple[Group, ...]
    schema: int = 1
