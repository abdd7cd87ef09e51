"""Runs a job so that it behaves as it would bare, and keeps its output as evidence.

Three processes share one process group: the supervisor (the caller), the job, and a small relay. The relay carries
the job's output, so the job outlives the supervisor's death, and it tells a signal that was sent to the supervisor
alone from one that the job has received too.
"""
