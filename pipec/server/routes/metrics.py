"""Metrics in Prometheus's text format. They are read from the store, so they outlast a restart."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import get_args

from fastapi import Response
from msgspec import Struct
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from pipec.api.triggers import list_triggers
from pipec.render.text import harmless
from pipec.server.access import ServedProject, Within
from pipec.server.routing import Routes
from pipec_runtime.records.run import RunStatus
from pipec_runtime.store import Store, firings, mail, runs

_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
_OF_TRIGGER = ["file", "trigger", "pipeline"]

routes = Routes()


class _Collector(Struct, eq=False):
    served_project: ServedProject

    def collect(self) -> Iterator[Metric]:
        with self.served_project.project.store() as store:
            yield from _of_runs(store, self.served_project)
            yield from _of_triggers(store, self.served_project)


@routes.add("GET /metrics", gives=_FORMAT)
def read_metrics(served_project: Within) -> Response:
    registry = CollectorRegistry()
    registry.register(_Collector(served_project))
    return Response(generate_latest(registry), media_type=_FORMAT)


def _of_runs(store: Store, served_project: ServedProject) -> Iterator[Metric]:
    stored = runs.all_runs(store)
    counts = Counter((run.pipeline, run.status) for run in stored)
    # An alert needs the series to exist before the first failure does.
    served = {name for each in served_project.catalogue.files for name in each.pipelines}
    held = GaugeMetricFamily("pipec_runs", "The runs that the store holds.", labels=["pipeline", "status"])
    for pipeline in sorted(served | {pipeline for pipeline, _ in counts}):
        for status in get_args(RunStatus):
            held.add_metric([pipeline, status], counts[pipeline, status])
    yield held

    labels = ["pipeline", "status"]
    ended = GaugeMetricFamily("pipec_last_run_timestamp_seconds", "When a run last ended so.", labels=labels)
    worked = GaugeMetricFamily("pipec_last_run_duration_seconds", "How long that run worked.", labels=labels)
    by_end = sorted((run for run in stored if run.ended_at), key=lambda run: run.ended_at or 0)
    for of, run in {(run.pipeline, run.status): run for run in by_end}.items():
        ended.add_metric(of, run.ended_at or 0)
        worked.add_metric(of, run.seconds_worked)
    yield from (ended, worked)

    questions = sum(wait.kind == "ask" for wait in mail.open_waits(store, time.time()))
    yield GaugeMetricFamily("pipec_open_questions", "The questions that wait for an answer.", value=questions)


def _of_triggers(store: Store, served_project: ServedProject) -> Iterator[Metric]:
    broken = GaugeMetricFamily("pipec_file_has_errors", "1 if a served file does not check.", labels=["file"])
    on = GaugeMetricFamily("pipec_trigger_on", "1 unless it is switched off.", labels=_OF_TRIGGER)
    queued = GaugeMetricFamily("pipec_trigger_queued_events", "The events in its queue.", labels=_OF_TRIGGER)
    due = GaugeMetricFamily("pipec_trigger_next_tick_timestamp_seconds", "When it next ticks.", labels=_OF_TRIGGER)
    fired = CounterMetricFamily("pipec_trigger_events", "What came of its events.", labels=[*_OF_TRIGGER, "status"])
    for served in served_project.catalogue.files:
        broken.add_metric([harmless(served.name)], served.problem is not None)
        for served_trigger, listed in zip(
            served.served_trigger, list_triggers(served_project.project, served).triggers, strict=True
        ):
            labels = [harmless(served.name), listed.name, listed.pipeline]
            totals = firings.totals(store, served_trigger.id_in(store))
            on.add_metric(labels, listed.on)
            queued.add_metric(labels, listed.queued)
            if listed.next_tick:
                due.add_metric(labels, datetime.fromisoformat(listed.next_tick).timestamp())
            for status in ("started", "ignored", "dropped", "refused", "missed"):
                fired.add_metric([*labels, status], totals.get(status, 0))
    yield from (broken, on, queued, due, fired)
