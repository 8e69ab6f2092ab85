"""Queues of work that is too slow for the event loop. Each is bounded, and drops what nobody waits for any more."""

import asyncio
from collections.abc import Callable

from anyio import CancelScope, CapacityLimiter, to_thread
from fastapi import HTTPException, Request


def busy() -> HTTPException:
    return HTTPException(503, "Too many requests are waiting. Try again shortly.", {"Retry-After": "1"})


class Lane:
    """One thread. Requests take turns on it, a call at a time."""

    def __init__(self, places: int) -> None:
        self._free, self._turn = places, CapacityLimiter(1)

    async def run[T](self, request: Request, *calls: Callable[[], T]) -> list[T]:
        """A call that has begun is finished even if the client hangs up, as a thread cannot be stopped."""
        if not self._free:
            raise busy()
        self._free -= 1
        with CancelScope() as scope:
            watcher = asyncio.create_task(_cancel_on_hang_up(request, scope))
            try:
                return [await to_thread.run_sync(call, limiter=self._turn) for call in calls]
            finally:
                self._free += 1
                watcher.cancel()
        raise HTTPException(499, "The client hung up.")


async def _cancel_on_hang_up(request: Request, scope: CancelScope) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
