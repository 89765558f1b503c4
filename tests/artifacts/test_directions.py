"""Which copy of an artifact a job reads, and which job writes a new one."""

from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from autoscaler.artifacts.claims import completed
from autoscaler.artifacts.directions import Reader, directed
from autoscaler.model.artifacts import Artifact, Claim, Copy

UPLOADED = Artifact(1, 10**6, 10, "east", 10, (Copy("original", "east"),))
IDS = map(str, count())


def ask(artifact, runner, home, now=0, **tried):
    nearest = sorted(("east", "west", "north"), key=lambda bucket: bucket != home)
    offer = Claim(Copy(next(IDS), home), runner, now + 40)
    return directed(artifact, Reader(runner, home, nearest, **tried), offer, now, 120)


@given(st.lists(st.tuples(st.sampled_from(["east", "west", "north"]), st.integers(0, 5))))
def test_in_any_order_one_job_in_each_region_reads_from_outside_it(turns):
    """A job that was told to copy finishes at its next turn."""
    artifact, copying, crossings = UPLOADED, {}, []
    for home, number in turns:
        if write := copying.pop(runner := f"{home}{number}", None):
            artifact = completed(artifact, runner, write.id)
            continue
        artifact, way = ask(artifact, runner, home)
        copying[runner] = way.write
        if not way.wait and way.source.bucket != home:
            crossings.append(home)

    assert sorted(crossings) == sorted({home for home, _ in turns} - {"east"})


def test_a_bucket_that_keeps_spoiling_copies_gets_no_more():
    artifact, way = ask(UPLOADED, "r", "west")
    for _ in range(2):
        spoilt = way.write.id
        artifact, way = ask(completed(artifact, "r", spoilt), "r", "west", corrupt=[spoilt])

    assert (way.source.bucket, way.write, way.wait) == ("east", None, False)


def test_no_reader_can_have_the_last_copy_dropped():
    artifact, way = ask(UPLOADED, "r", "east", corrupt=["original"])

    assert (artifact.copies, way.source) == (UPLOADED.copies, None)
