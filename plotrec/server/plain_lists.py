"""The commonest request, a known user's list without filters, answered in batches and from memory."""

import asyncio
from collections import defaultdict
from itertools import islice

from cachetools import LRUCache

from plotrec.recommender.recommender import Recommender
from plotrec.server.encoding import as_json, as_rows
from plotrec.server.lanes import busy
from plotrec.server.messages import MAX_WAITING_LISTS, USUAL_N

_KEPT_BYTES = 64 * 2**20
_MOST_AT_ONCE, _AHEAD_AT_ONCE = 128, 32


class PlainLists:
    """The requests that come while one batch is ranked make up the next. A list costs several times less in one."""

    def __init__(self, model: Recommender) -> None:
        self._model, self._kept = model, LRUCache[tuple[str, int], bytes](_KEPT_BYTES, getsizeof=len)
        self._waiting = dict[tuple[str, int], asyncio.Future[bytes]]()
        self._worker: asyncio.Task[None] | None = None

    async def of(self, user: str, n: int) -> bytes:
        (user,) = self._model.users.ids.respelt([user])
        if (kept := self._kept.get(key := (user, n))) is not None:
            return kept
        if key not in self._waiting:
            self._model.require(users=user)
            if len(self._waiting) >= MAX_WAITING_LISTS:
                raise busy()
            self._waiting[key] = asyncio.get_running_loop().create_future()
            if not self._worker or self._worker.done():
                self._worker = asyncio.create_task(self._work())
        return await asyncio.shield(self._waiting[key])

    async def make_ahead(self) -> None:
        """Lists of the usual length, for as many users as can be kept. Requests go first."""
        users = self._model.user_ids[::-1]  # the newest are the likeliest to ask
        for start in range(0, len(users), _AHEAD_AT_ONCE):
            while self._worker and not self._worker.done():
                await asyncio.wait([self._worker])
            if self._kept.currsize > 0.9 * _KEPT_BYTES:
                return
            batch = (self.of(user, USUAL_N) for user in users[start : start + _AHEAD_AT_ONCE])
            await asyncio.gather(*batch, return_exceptions=True)

    async def _work(self) -> None:
        while self._waiting:
            _, n = next(iter(self._waiting))
            users = list(islice((user for user, length in self._waiting if length == n), _MOST_AT_ONCE))
            try:
                for user, answer in zip(users, await asyncio.to_thread(self._ranked, users, n), strict=True):
                    self._kept[user, n] = answer
                    self._waiting.pop((user, n)).set_result(answer)
            except Exception as error:
                for user in users:
                    self._waiting.pop((user, n)).set_exception(error)

    def _ranked(self, users: list[str], n: int) -> list[bytes]:
        rows = defaultdict(list)
        for row in as_rows(self._model.recommend_columns(users, n)):
            rows[row["user"]].append(row)
        return [as_json(rows[user]) for user in users]
