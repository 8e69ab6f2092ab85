"""The trained model as users hold it: their ids and titles in, data frames out."""

from __future__ import annotations  # or `inspect.signature` fails on names that only type checkers import

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from corpora.atomic import PathLike
from corpora.errors import InputError, UnknownId
from corpora.ids import ABSENT, as_id
from corpora.reading import ColumnNames, Reading
from corpora.scale import Scale
from plotrec.core.arrays import Mask, Positions, at
from plotrec.core.catalogue import Items, Users
from plotrec.models import registry
from plotrec.models.predictor import Predictor
from plotrec.models.protocols import CombinesKernels
from plotrec.ranking.constraints import Filter, listed
from plotrec.ranking.two_stage import TwoStageRanker
from plotrec.recommender import (
    additions,
    explanation,
    listing,
    new_items,
    predictions,
    removal,
    similarity,
    updating,
    visitors,
)
from plotrec.solvers.biases import Biases
from plotrec.storage.model_file import damaged, read_model, write_model

if TYPE_CHECKING:
    from corpora.tables import Source

    OwnRatings = Mapping[Any, float] | Source

_READING_OPTIONS = ("columns", "scale", "unrated", "encoding", "ignore_columns")
_SIMILARITY = similarity.SimilaritySettings()


@dataclass(frozen=True, repr=False, eq=False)
class Recommender(Predictor):
    """Made by `plotrec.train`, or by `Recommender.load`. It never changes, so threads may share it."""

    ranker: TwoStageRanker | None = None
    """What makes the default lists. Without one, the scorer's own order does."""
    similarity_settings: similarity.SimilaritySettings = _SIMILARITY

    @property
    def kernel_weights(self) -> dict[str, float]:
        """Each kernel's learned share of the combination; empty for a model that combines none."""
        return self.scorer.content.kernel_weights() if isinstance(self.scorer, CombinesKernels) else {}

    @property
    def kernel_gains(self) -> pd.DataFrame:
        """How much of held-out items' quality and tastes each kernel explains `alone`, and `adds` to the others.

        Both are shares of the variance. A file of format 1 has none.
        """
        gains = self.scorer.content.kernel_gains() if isinstance(self.scorer, CombinesKernels) else {}
        return pd.DataFrame([*gains.values()], pd.Index([*gains], name="kernel"), ["alone", "adds"])

    @property
    def notes(self) -> list[str]:
        """What training went without, and why."""
        return list(self.info["notes"])

    def predict(
        self,
        users: Any,
        items: ArrayLike | None = None,
        timestamps: ArrayLike | None = None,
        *,
        columns: ColumnNames | None = None,
    ) -> Any:
        """The rating that each user would give each item, pair by pair. One id pairs with all of the other side.

        The columns are user, item, prediction, std and basis, which is `known`, `new-item`, `new-user` or `unknown`.

        Args:
            users: ids; or, alone, a table of user, item and optionally timestamp. A frame gets back one of its own
                kind, with its index and its ids as they were.
            columns: that table's own names for those columns.
        """
        if items is None:
            return predictions.for_table(self, users, Reading.of(columns))
        return predictions.for_pairs(self, users, items, timestamps)

    def predict_plot(
        self,
        plot: str,
        *,
        genres: str | Iterable[str] | None = None,
        year: int | None = None,
        attributes: Mapping[str, Any] | None = None,
        user: object = None,
        n: int = 10,
    ) -> pd.DataFrame:
        """The ratings of an item that exists only as a description, in `predict`'s columns and `known_words`.

        For `user`, one row. Otherwise the audience's mean, as the user `(audience)`, and then the `n` users who would
        rate it furthest above their usual rating. `attributes` are its `title`, and any other columns that the model
        learned from, as in `{"directors": "Agnès Varda"}`.
        """
        if not self.predicts_ratings:
            raise self.cannot("predict ratings: it only ranks")
        self.reader(needs_plots=bool(plot))
        item = new_items.described(plot, genres, year, new_items.checked_attributes(self, attributes or {}))
        return predictions.for_new_item(self, item, user, n)

    def recommend(
        self,
        user: ArrayLike | None = None,
        n: int = 10,
        *,
        ratings: OwnRatings | None = None,
        by: str = "auto",
        groups: int | None = None,
        max_per_series: int | None = None,
        allow_seen: bool = False,
        new_share: float = 0.0,
        reasons: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """The best `n` items that a user has not rated: user, rank, item, title, score, prediction and basis.

        Args:
            user: one id or many; `model.user_ids` is all of them. An unknown user gets the most liked items.
            ratings: a new user's history, oldest first, in place of `user`: `{id or title: rating}`, a list of ids or
                titles that they clicked, a data frame or a file.
            by: `auto` is by what the user is likely to use and like. `rating` is by predicted stars alone.
            groups: so many genres of four items each, in place of `n`. `.attrs["retention"]` is the share of them
                that were in the user's top 50.
            max_per_series: at most so many items of one series.
            allow_seen: let the items of the user's history return.
            new_share: keep this share of the places for items that nobody has rated.
            reasons: add `because`, the id of the item in the history that does most for each, and `reason`, in words.
            options: the filters `genres`, `exclude_genres`, `min_year`, `max_year`, `include`, `exclude` and
                `only_new`; and for `ratings`, the `columns`, `scale`, `unrated` and `encoding` that `Dataset` takes.
        """
        columns = self.recommend_columns(
            user,
            n,
            ratings=ratings,
            by=by,
            groups=groups,
            max_per_series=max_per_series,
            allow_seen=allow_seen,
            new_share=new_share,
            reasons=reasons,
            **options,
        )
        table = pd.DataFrame(columns, copy=False)
        if groups is not None:
            table.attrs["retention"] = float(table["score"].notna().mean()) if len(table) else 0.0
        return table

    def recommend_columns(
        self, user: ArrayLike | None = None, n: int = 10, *, ratings: OwnRatings | None = None, **options: Any
    ) -> listing.Columns:
        """`recommend`, with all its options, as plain arrays: for callers to whom a data frame's cost matters."""
        reading = {name: options.pop(name) for name in _READING_OPTIONS if name in options}
        model, names, users = self._asker(user, ratings, reading)
        return listing.columns(model, self.ranker, names, users, n, ratings is not None, **options)

    def require(self, users: Any = None, items: Any = None) -> None:
        """Raise `UnknownId` for any of these ids that the model lacks, where a flagged fallback is not wanted."""
        for kind, ids, given in (("user", self.users.ids, users), ("item", self.items.ids, items)):
            names = [] if given is None else [as_id(name) for name in listed(given)]
            if ABSENT in (places := ids.find(names).tolist()):
                raise UnknownId(
                    f"The model has no {kind} {names[places.index(ABSENT)][:80]!r}. Its ids are like {ids.names[0]!r}."
                )

    def has_view_of(self, users: Iterable[str]) -> np.ndarray:
        """Whether the model has events or attributes to go by, for each of these ids."""
        places = self.users.ids.find(users)
        is_seen = self.knows(places) | (at(self.users.log.counts, places) > 0)
        audiences = self.ranker and self.ranker.audiences
        return is_seen | audiences.levels_of(places).any(axis=1) if audiences else is_seen

    def _asker(
        self, user: Any, ratings: OwnRatings | None, reading: dict[str, Any]
    ) -> tuple[Self, np.ndarray, Positions]:
        if (user is None) == (ratings is None):
            raise InputError("Say who is asking: give either a user or a new user's ratings.")
        model = self if ratings is None else visitors.with_new_user(self, ratings, Reading.of(**reading))
        return model, *model.users.ids.resolve(user if ratings is None else visitors.NEW)

    def similar(
        self, item: Any = None, n: int = 10, *, plot: Any = None, user: Any = None, liked: bool = False, **filters: Any
    ) -> pd.DataFrame:
        """The `n` items most like an item (an id or a title) or a plot, or the users most like a user.

        With `liked`, what the users most like `user` liked, of the items that `user` has not rated. Given a list of
        items, plots or users, the table has a first column, `query`. The `filters` are those of `recommend`.
        """
        if sum(given is not None for given in (item, plot, user)) != 1 or (liked and user is None):
            raise InputError("Give exactly one of an item, a plot and a user. `liked` goes with a user.")
        settings, allowed = self.similarity_settings, Filter(**filters).allowed(self.items)
        if user is not None and not liked and allowed is not None:
            raise InputError("Filters choose among items, so they do not go with a list of similar users.")

        def answer(query: Any) -> pd.DataFrame:
            if item is not None:
                return similarity.like_item(self, self.items.index.find(query), n, allowed, settings)
            if plot is not None:
                return similarity.like_plot(self, query, n, allowed)
            if liked:
                return similarity.liked_by_similar_users(self, self._known(query), n, allowed, settings)
            return similarity.like_user(self, self._known(query), n)

        asked = next(given for given in (item, plot, user) if given is not None)
        if not isinstance(asked, Iterable) or isinstance(asked, str):
            return answer(asked)
        if not (queries := listed(asked)):
            raise InputError("The list is empty. Give at least one item, plot or user.")
        tables = pd.concat(map(answer, queries), keys=list(map(as_id, queries)), names=["query", None])
        return tables.reset_index("query").reset_index(drop=True)

    def explain(
        self,
        user: object = None,
        item: object = None,
        *,
        ratings: OwnRatings | None = None,
        phrases: bool = True,
        **reading: Any,
    ) -> explanation.Explanation:
        """Why `user`, or a new user with `ratings`, gets their prediction for `item`, an id or a title.

        `phrases=False` spares the import of torch. `reading` is as for `recommend`.
        """
        model, _, (position,) = self._asker(user, ratings, reading)
        return explanation.explain(model, self.ranker, position, self.items.index.find(item), phrases)

    def phrases(self, plot: str, *, genres: str | Iterable[str] | None = None, year: int | None = None) -> pd.DataFrame:
        """The phrases of a plot that most raise or lower the audience's rating of it."""
        return explanation.telling_phrases(self, new_items.described(plot, genres, year), ABSENT)

    def search(self, title: str, n: int = 10) -> pd.DataFrame:
        """Items whose titles match, even in part or misspelt, or that have this id, in `describe`'s columns."""
        return self.describe(self.items.ids.at(np.array(self.items.index.search(title, n), int)))

    def describe(self, items: ArrayLike) -> pd.DataFrame:
        """item, title, genres, ratings (how many) and year, for those of these ids that the model has."""
        own, places = self.items, self.items.ids.resolve(items)[1]
        at = places[places != ABSENT]
        names = {"item": own.ids.at(at), "title": own.title_array[at], "genres": [own.genres[n] for n in at]}
        return pd.DataFrame({**names, "ratings": own.counts[at], "year": pd.array(own.years[at].round(), "Int64")})

    def ratings_of(self, user: object) -> pd.DataFrame:
        """What a user rated, best first: item, title and rating."""
        rated = self.users.ratings_of(self._known(user))
        items, ratings = np.sort(rated.items), rated.values[np.argsort(rated.items)]
        columns = {"item": self.items.ids.at(items), "title": self.items.title_array[items], "rating": ratings}
        return pd.DataFrame(columns).sort_values("rating", ascending=False, kind="stable", ignore_index=True)

    def _known(self, user: object) -> int:
        position = self.users.ids.find([as_id(user)])
        if not at(self.users.counts, position)[0]:
            raise UnknownId(
                f"The model has no ratings by user {as_id(user)[:80]!r}. Its ids are like {self.user_ids[0]!r}."
            )
        return int(position[0])

    @property
    def goal(self) -> str | None:
        """What the lists aim at: `future`, `next` or `any`. None if they follow the model's score alone."""
        return self.ranker.sources.settings.goal if self.ranker else None

    @property
    def user_ids(self) -> list[str]:
        """The users who have events."""
        return self.users.ids.at(np.flatnonzero(self.users.log.counts)).tolist()

    def user_vectors(self) -> pd.DataFrame:
        """A row for each user, indexed by id. The dot product with an item's is how well the two fit, up to scale."""
        return pd.DataFrame(similarity.vectors_of(self)[0], pd.Index(self.users.names, name="user"))

    def item_vectors(self) -> pd.DataFrame:
        """A row for each item, indexed by id."""
        return pd.DataFrame(similarity.vectors_of(self)[1], pd.Index(self.items.names, name="item"))

    def add(
        self,
        items: Source | None = None,
        ratings: Source | None = None,
        item_vectors: Source | None = None,
        **reading: Any,
    ) -> Self:
        """A copy that also knows these items and events, without retraining. If it knew them all, this very model.

        Args:
            items: new items, or corrections of known ones, in which an empty cell changes nothing.
            ratings: events, by known users or new ones. One that the model has already is left out.
            reading: any of the `columns`, `unrated`, `encoding` and `ignore_columns` that `Dataset` takes.
        """
        details, events = additions.read(self, items, ratings, item_vectors, Reading.of(**reading))
        described = additions.with_details(self, details)
        larger = described if events is None else additions.with_events(described, events)
        return self if larger is self else larger._finished(None, described is self)

    def remove(self, users: Any = None, items: Any = None) -> Self:
        """A copy without these users and their histories, and without these items, by id or by title.

        Those that the model lacks are passed over with a warning, so that a job can be run again.
        """
        smaller, kept_users = removal.without(self, users, items)
        has_same_items = len(smaller.items) == len(self.items)
        return self if smaller is self else smaller._finished(kept_users, has_same_items)

    def _finished(self, kept_users: Mask | None, has_same_items: bool) -> Self:
        model, ranker = updating.finished(self, self.ranker, kept_users, has_same_items)
        return replace(model, ranker=ranker, prepared={})

    def save(self, path: PathLike) -> None:
        """Write one file that is enough by itself. If that fails, any earlier file stays whole."""
        if not registry.is_installed(self.kind):
            raise InputError(f"No file of {self.name} could be opened again. First give its class an entry point.")
        parts = {
            "info": self.info,
            "scorer": self.scorer.to_arrays(),
            "users": self.users.to_arrays(),
            "items": self.items.to_arrays(),
            "scale": self.scale.to_arrays(),
            "biases": self.biases.to_arrays(),
            "ranker": self.ranker and self.ranker.to_arrays(),
            "similarity": asdict(self.similarity_settings),
        }
        write_model(path, parts)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a model file of any release up to this one."""
        saved = read_model(path)
        try:
            info, kind = saved["info"], registry.find(saved["info"]["model"])
            return cls(
                info,
                kind,
                msgspec.convert(info["settings"], kind).restore(saved["scorer"]),
                Users.from_arrays(saved["users"]),
                Items.from_arrays(saved["items"]),
                Scale(**saved["scale"]),
                Biases.from_arrays(saved["biases"]),
                prepared={},
                ranker=saved["ranker"] and TwoStageRanker.from_arrays(saved["ranker"]),
                similarity_settings=similarity.SimilaritySettings(**saved["similarity"]),
            )
        except InputError:
            raise
        except (LookupError, ValueError, TypeError, RuntimeError, msgspec.ValidationError) as error:
            raise damaged(path) from error

    def __repr__(self) -> str:
        return f"<Recommender {self.name}: {len(self.users):,} users, {len(self.items):,} items>"
