"""What `status` says of a pool's listener."""

from dataclasses import replace

from tests.support.harness import FAST


async def test_recreating_a_pool_is_advised_only_once_a_conflict_has_lasted(harness):
    async with harness(timings=replace(FAST, session_conflict=3600)) as h:
        await h.stop()
        h.world.scale_set_named("cpu").session_id = "another's"
        await h.start()
        await h.warning("409")
        assert not [w for w in (await h.status())["warnings"] if "pool recreate" in w]

        h.timings = replace(FAST, session_conflict=0.1)
        await h.restart()
        await h.warning("try 'autoscaler pool recreate cpu'")
