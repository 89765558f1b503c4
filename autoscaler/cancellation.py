"""A check for retry loops, so that a task that was cancelled stops instead of retrying."""

import asyncio


def stop_if_cancelled() -> None:
    """An error that coincides with a cancellation can hide it, as after a long pause."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
