"""Each story runs in promtool twice: scraped through many hand-overs, and through a collector."""

import re

import pytest

from tests.observability.alerts.promtool import ALERTS, replay, returns
from tests.observability.alerts.series import CAPACITY, HEALTHY
from tests.observability.alerts.stories import STORIES
from tests.observability.alerts.timelines import steps

FIRING = [story for story in STORIES if story.fires]
QUIET = [story for story in STORIES if not story.fires]


def each(stories):
    return pytest.mark.parametrize("story", stories, ids=lambda s: f"{s.alert}: {s.what}")


def name(story):
    return f"Autoscaler{story.alert}"


def firing(story):
    return f'ALERTS{{alertname="{name(story)}",alertstate="firing"}}'


@each(FIRING)
def test_it_fires_once_and_without_a_break(story, tmp_path):
    start, end = story.fires
    samples = f"count_over_time({firing(story)}[{(end - start) * 60 + 1}s])"
    unbroken = f"sum without (alertname, alertstate, severity, service) ({samples})"
    queries = [
        returns(unbroken, end, f"{{{story.labels}}}", value=(end - start) // story.step + 1),
        *(returns(firing(story), minute) for minute in story.quiet_at),
    ]

    replay(tmp_path, [name(story)], HEALTHY | story.series, story.minutes, queries)


@each(QUIET)
def test_it_stays_quiet(story, tmp_path):
    never = returns(f"count_over_time({firing(story)}[1w])", story.until)

    replay(tmp_path, [name(story)], HEALTHY | story.series, story.minutes, [never])


@pytest.mark.parametrize("stories", [FIRING, QUIET], ids=["fires", "stays quiet"])
def test_every_alert_has_a_story(stories):
    assert set(map(name, stories)) == set(ALERTS)


def test_summaries_name_only_labels_that_their_alerts_have():
    for story in FIRING:
        named = re.findall(r"\$labels\.(\w+)", ALERTS[name(story)]["annotations"]["summary"])

        assert set(named) <= set(re.findall(r"(\w+)=", story.labels)), story.alert


def test_a_whole_alert(tmp_path):
    alert = {
        "exp_labels": {"pool": "cpu", "severity": "ticket", "service": "autoscaler"},
        "exp_annotations": {
            "summary": "Pool cpu has lost 25% of its capacity.",
            "runbook_url": "docs/runbooks.md#autoscalercapacitydown",
        },
    }
    message = {"alertname": "AutoscalerCapacityDown", "eval_time": "20m", "exp_alerts": [alert]}
    series = HEALTHY | {CAPACITY: steps(100, {5: 75})}

    replay(tmp_path, [message["alertname"]], series, range(21), messages=[message])
