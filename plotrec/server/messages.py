"""What the API takes and gives, with its limits."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt, StrictStr

MAX_BODY_BYTES = 2**20
LARGE_BODY_BYTES, MAX_LARGE_BODIES = 2**15, 16
MAX_PAIRS = 10_000
MAX_USERS = 100
USUAL_N, MAX_N = 10, 200
MAX_RATINGS = 2_000
MAX_LISTED = 5_000
MAX_PLOT_CHARACTERS = 10_000
MAX_TEXT_CHARACTERS = 500
MAX_WAITING = 64
MAX_WAITING_LISTS = 2_048

Text = Annotated[StrictStr, Field(max_length=MAX_TEXT_CHARACTERS)]
Id = Text | StrictInt
Count = Annotated[StrictInt, Field(ge=1, le=MAX_N)]
Number = Annotated[float, Field(strict=True, ge=-1e18, le=1e18)]
Year = Annotated[StrictInt, Field(ge=1000, le=9999)]
Plot = Annotated[StrictStr, Field(max_length=MAX_PLOT_CHARACTERS)]
Genres = Annotated[list[Text], Field(max_length=100)]
Listed = Annotated[list[Id], Field(max_length=MAX_LISTED)]
Ratings = (
    Annotated[
        dict[Text, Annotated[float, Field(strict=True, ge=-1e9, le=1e9)]],
        Field(max_length=MAX_RATINGS, description="A new user's ratings, by item id or title."),
    ]
    | Annotated[list[Id], Field(max_length=MAX_RATINGS, description="A new user's clicks, oldest first.")]
)
Basis = Literal["known", "new-item", "new-user", "unknown"]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Predict(Request):
    """Either `users` and `items`, pair by pair, or a `plot`. One id pairs with all of the other side."""

    users: Id | Annotated[list[Id], Field(max_length=MAX_PAIRS)] | None = None
    items: Id | Annotated[list[Id], Field(max_length=MAX_PAIRS)] | None = None
    plot: Plot | None = None
    genres: Genres | None = None
    year: Year | None = None
    attributes: Annotated[dict[Text, Text | Number | Genres], Field(max_length=100)] | None = None
    user: Id | None = Field(None, description="With `plot`. Without it: the audience, and its `n` keenest users.")
    n: Count = USUAL_N


class Filtered(Request):
    genres: Genres | None = None
    exclude_genres: Genres | None = None
    min_year: Year | None = None
    max_year: Year | None = None
    include: Listed | None = None
    exclude: Listed | None = None
    only_new: StrictBool = False


class Recommend(Filtered):
    """Either `user` or `ratings`."""

    user: Id | Annotated[list[Id], Field(max_length=MAX_USERS)] | None = None
    ratings: Ratings | None = None
    n: Count = USUAL_N
    by: Literal["auto", "rating"] = "auto"
    groups: Annotated[StrictInt, Field(ge=1, le=20)] | None = None
    max_per_series: Count | None = None
    allow_seen: StrictBool = False
    new_share: Annotated[float, Field(strict=True, ge=0, le=1)] = 0
    reasons: StrictBool = False


class Similar(Filtered):
    """One of `item`, `plot` and `user`. With a list of them, each row names its `query`."""

    item: Id | Annotated[list[Id], Field(min_length=1, max_length=MAX_USERS)] | None = None
    plot: Plot | Annotated[list[Plot], Field(min_length=1, max_length=MAX_USERS)] | None = None
    user: Id | Annotated[list[Id], Field(min_length=1, max_length=MAX_USERS)] | None = None
    liked: StrictBool = False
    n: Count = USUAL_N


class Explain(Request):
    """An `item`, and either `user` or `ratings`."""

    item: Id
    user: Id | None = None
    ratings: Ratings | None = None
    phrases: StrictBool = True


class Phrases(Request):
    plot: Plot
    genres: Genres | None = None
    year: Year | None = None


class Describe(Request):
    items: Listed


class Prediction(BaseModel):
    user: str
    item: str
    prediction: float
    std: float
    basis: Basis
    known_words: int | None = None


class Recommendation(BaseModel):
    user: str
    rank: int
    item: str
    title: str
    score: float | None
    prediction: float | None
    basis: Basis
    group: str | None = None
    because: str | None = None
    reason: str | None = None


class Neighbour(BaseModel):
    query: str | None = None
    rank: int
    item: str | None = None
    title: str | None = None
    user: str | None = None
    similarity: float | None = None
    share: float | None = None


class Item(BaseModel):
    item: str
    title: str
    genres: str
    ratings: int
    year: int | None


class Rating(BaseModel):
    item: str
    title: str
    rating: float


class Influence(Rating):
    effect: float


class Cause(BaseModel):
    item: str
    title: str
    rating: float | None
    effect: float


class Part(BaseModel):
    part: str
    value: float


class Phrase(BaseModel):
    phrase: str
    effect: float


class Explanation(BaseModel):
    prediction: float | None
    reason: str
    causes: list[Cause]
    parts: list[Part]
    ratings: list[Influence]
    phrases: list[Phrase]


class Health(BaseModel):
    status: Literal["ok"]
    model: str
    data: str
    generated: bool
    users: int
    items: int
    scale: dict[str, float]
    has_genres: bool
    example_user: str
    abilities: list[str]


class Problem(BaseModel):
    detail: str
