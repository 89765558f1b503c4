from autoscaler.service.controllers.base import StoredRecords
from autoscaler.store.codec import Codec


async def test_a_write_whose_answer_was_lost_is_found_and_reported_by_the_next_update(store):
    register, changes = store.register("numbers", Codec[int](int)), []
    records = StoredRecords(register, lambda *change: changes.append(change))
    await records.write(lambda: {"kept": 1, "removed": 1})
    await register.write({"kept": 2, "removed": None})

    for key in ("kept", "removed"):
        await records.update(key, lambda stored: stored)

    assert records.by_key == {"kept": 2}
    assert changes[2:] == [("kept", 1, 2), ("removed", 1, None)]
