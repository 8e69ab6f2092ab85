"""The model that answers now. When its file is replaced, the new one takes over as soon as it is ready."""

import asyncio
import dataclasses
import logging
from pathlib import Path

from corpora.errors import InputError
from plotrec.models.protocols import ReadsItems
from plotrec.recommender.recommender import Recommender
from plotrec.server import messages
from plotrec.server.plain_lists import PlainLists

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.5


class Served:
    """A model with all that is kept for it. A request stays with the one that it began with."""

    def __init__(self, model: Recommender) -> None:
        self.model, self.lists, users = model, PlainLists(model), model.user_ids
        self.health = messages.Health(
            status="ok",
            model=model.name,
            data=model.info["data"]["name"],
            generated=model.info["data"]["generated"],
            users=len(model.users),
            items=len(model.items),
            scale=dataclasses.asdict(model.scale),
            has_genres=bool(model.items.genre_members),
            example_user=users[0],
            abilities=_abilities(model),
        )
        # These fill the model's caches and load its compiled loops, for which no request should wait.
        model.recommend_columns(users[:64])
        model.search(model.items.names[0])


def _abilities(model: Recommender) -> list[str]:
    items = model.items
    has = {
        "ratings": bool(model.info["data"]["scale"]),
        "stars": model.predicts_ratings,
        "titles": any(items.titles),
        "visitors": model.fold_in is not None,
        "explanations": model.ranker is not None or model.predicts_ratings,
        "descriptions": isinstance(model.scorer, ReadsItems) and model.reader().reads_text,
        "plots": model.predicts_ratings and model.reads_plots,
        "new items": model.kind.scores_new_items and (items.is_listed & (items.counts == 0)).any(),
    }
    return [ability for ability in has if has[ability]]


class ModelFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = self._look()
        self.served = Served(Recommender.load(path))

    def _look(self) -> tuple[int, int, int] | None:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns

    async def follow(self) -> None:
        while True:
            making = asyncio.create_task(self.served.lists.make_ahead())
            try:
                self.served = await self._next()
            finally:
                making.cancel()
            log.info("Took up the new %s.", self._path)

    async def _next(self) -> Served:
        """A file that is gone, damaged or half copied is passed over."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if (stamp := self._look()) != self._stamp:
                self._stamp = stamp
                try:
                    return await asyncio.to_thread(lambda: Served(Recommender.load(self._path)))
                except Exception as error:
                    log.warning("%s The earlier model stays.", error, exc_info=not isinstance(error, InputError))
