"""Each endpoint is one call of a `Recommender`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException as RoutingError

from corpora.errors import InputError, UnknownId
from corpora.ids import as_id
from plotrec import __version__
from plotrec.server import messages
from plotrec.server.encoding import as_json, as_rows
from plotrec.server.guards import Guards
from plotrec.server.lanes import Lane
from plotrec.server.served import ModelFile

_PAGE_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:", "X-Content-Type-Options": "nosniff"}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem, "description": description}
    for status, description in {
        404: "The model does not have that user or item.",
        413: "The body is over the limit.",
        422: "The request is malformed, ambiguous or past a limit.",
        503: "Too many requests are waiting.",
    }.items()
}

Name = Annotated[str, Query(max_length=messages.MAX_TEXT_CHARACTERS)]


def create_app(file: ModelFile, hosts: tuple[str, ...] | None = None) -> FastAPI:
    """With `hosts`, only requests to those names are answered."""

    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(file.follow())
        yield
        task.cancel()

    # Swagger's page would load scripts from elsewhere.
    app = FastAPI(
        title="plotrec", version=__version__, docs_url=None, redoc_url=None, responses=_PROBLEMS, lifespan=following
    )
    app.add_middleware(Guards, hosts=hosts)
    for fault in (InputError, RequestValidationError, RoutingError):
        app.add_exception_handler(fault, _refuse)
    _add_questions(app, file)
    _add_lookups(app, file)
    _add_page(app)
    return app


def _add_questions(app: FastAPI, file: ModelFile) -> None:
    lane = Lane(messages.MAX_WAITING)

    @app.post("/recommend", response_model=list[messages.Recommendation])
    async def recommend(ask: messages.Recommend, request: Request) -> Response:
        """The best items that a known user, or one whose ratings are sent along, has not rated."""
        if ask.model_fields_set <= {"user", "n"} and isinstance(ask.user, str | int):
            return _json(await file.served.lists.of(as_id(ask.user), ask.n))
        model = file.served.model
        model.require(users=ask.user)
        # Reasons take long, so other requests get a turn after each user.
        askers = ask.user if ask.reasons and ask.user and isinstance(ask.user, list) else [ask.user]
        calls = (partial(model.recommend_columns, user, **ask.model_dump(exclude={"user"})) for user in askers)
        return _json(as_json([row for table in await lane.run(request, *calls) for row in as_rows(table)]))

    @app.post("/predict", response_model=list[messages.Prediction])
    async def predict(ask: messages.Predict, request: Request) -> Response:
        """Ratings for pairs of user and item, or for an item that is only a plot."""
        model = file.served.model
        model.require(users=ask.users if ask.plot is None else ask.user, items=ask.items)
        if ask.plot is not None and ask.users is None and ask.items is None:
            return await _answer(lane, request, model.predict_plot, **ask.model_dump(exclude={"users", "items"}))
        if ask.plot is None and ask.user is None and ask.users is not None and ask.items is not None:
            return await _answer(lane, request, model.predict, users=ask.users, items=ask.items)
        raise HTTPException(422, "Give either users and items, or a plot.")

    @app.post("/similar", response_model=list[messages.Neighbour])
    async def similar(ask: messages.Similar, request: Request) -> Response:
        """Items like an item or a plot, or users like a user."""
        return await _answer(lane, request, file.served.model.similar, **vars(ask))

    @app.post("/explain", response_model=messages.Explanation)
    async def explain(ask: messages.Explain, request: Request) -> Response:
        """The parts of a prediction, the ratings that count most, and the telling phrases."""
        file.served.model.require(users=ask.user)
        return await _answer(lane, request, file.served.model.explain, **vars(ask))

    @app.post("/phrases", response_model=list[messages.Phrase])
    async def phrases(ask: messages.Phrases, request: Request) -> Response:
        """The phrases of a plot that most raise or lower the audience's rating."""
        return await _answer(lane, request, file.served.model.phrases, **vars(ask))


def _add_lookups(app: FastAPI, file: ModelFile) -> None:
    """They have a lane of their own, so that no slow question holds them up."""
    lane = Lane(messages.MAX_WAITING)

    @app.get("/search", response_model=list[messages.Item])
    async def search(request: Request, q: Name, n: Annotated[int, Query(ge=1, le=messages.MAX_N)] = 10) -> Response:
        """Items by title or id."""
        return await _answer(lane, request, file.served.model.search, title=q, n=n)

    @app.post("/items", response_model=list[messages.Item])
    async def items(ask: messages.Describe, request: Request) -> Response:
        """Items by id. Those that the model lacks are left out."""
        return await _answer(lane, request, file.served.model.describe, items=ask.items)

    @app.get("/ratings", response_model=list[messages.Rating])
    async def ratings(user: Name, request: Request) -> Response:
        """What a known user rated."""
        return await _answer(lane, request, file.served.model.ratings_of, user=user)

    @app.get("/health")
    async def health() -> messages.Health:
        """Which model this is, and what it can do."""
        return file.served.health


def _add_page(app: FastAPI) -> None:
    for part in (resources.files(__package__) / "page").iterdir():
        if kind := _PAGE_TYPES.get(Path(part.name).suffix):
            reply: Any = Response(part.read_bytes(), media_type=kind, headers=_PAGE_HEADERS)
            app.add_route("/" + part.name.removeprefix("index.html"), reply, ["GET"])


async def _answer(lane: Lane, request: Request, method: Callable[..., Any], **arguments: Any) -> Response:
    (content,) = await lane.run(request, lambda: as_json(method(**arguments)))
    return _json(content)


def _json(content: bytes) -> Response:
    return Response(content, media_type="application/json")


async def _refuse(request: Request, error: Exception) -> Response:
    status, headers, detail = 404 if isinstance(error, UnknownId) else 422, None, str(error)
    if isinstance(error, RequestValidationError):  # without the input, which may be huge, or not even valid JSON
        detail = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
    elif isinstance(error, RoutingError):
        status, headers, detail = 422 if error.status_code == 400 else error.status_code, error.headers, error.detail
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)
