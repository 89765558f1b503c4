import asyncio

from autoscaler.health.detector import FaultDetector
from autoscaler.health.quarantine import QuarantineManager
from autoscaler.model.timings import Timings
from autoscaler.service.reports.nodes import notable_nodes
from tests.health.timeline import Timeline


async def test_listing_suspects_lets_other_work_go_on_between_nodes():
    detector, timeline = FaultDetector(), Timeline()
    timeline.history = detector.history
    for number in range(30):
        timeline.fails(f"job{number}")

    listing, turns = (
        asyncio.create_task(notable_nodes(QuarantineManager("a", detector, Timings()))),
        0,
    )
    while not listing.done():
        turns += 1
        await asyncio.sleep(0)

    assert listing.result() == []
    assert turns > 30
