"""Each endpoint is one call of a `Recommender`."""

import dataclasses
from collections.abc import Callable
from importlib import resources
from typing import Annotated, Any

import msgspec
import pandas as pd
from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException as RoutingError

from corpora.errors import InputError, UnknownId
from plotrec import __version__
from plotrec.recommender.recommender import Recommender
from plotrec.server import messages
from plotrec.server.guards import Guards

_PAGE_FILES = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:", "X-Content-Type-Options": "nosniff"}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": messages.Problem, "description": description}
    for status, description in {
        404: "The model does not have that user or item.",
        413: "The body is over the limit.",
        422: "The request is malformed, ambiguous or past a limit.",
    }.items()
}

Name = Annotated[str, Query(max_length=messages.MAX_TEXT_CHARACTERS)]


def create_app(model: Recommender, hosts: tuple[str, ...] | None = None) -> FastAPI:
    """With `hosts`, only requests to those names are answered."""
    # Swagger's page would load scripts from elsewhere.
    app = FastAPI(title="plotrec", version=__version__, docs_url=None, redoc_url=None, responses=_PROBLEMS)
    app.add_middleware(Guards, hosts=hosts)
    for fault in (InputError, RequestValidationError, RoutingError):
        app.add_exception_handler(fault, _refuse)
    one_at_a_time = CapacityLimiter(1)

    async def slowly(call: Callable[[], Any]) -> Response:
        """A quick call runs on the event loop, as a thread would cost more than it does. A slow one must not."""
        return _json(await to_thread.run_sync(call, limiter=one_at_a_time))

    @app.post("/recommend", response_model=list[messages.Recommendation])
    async def recommend(ask: messages.Recommend) -> Response:
        """The best items that a known user, or one whose ratings are sent along, has not rated."""
        model.require(users=ask.user)
        wishes = {name: getattr(ask, name) for name in ask.model_fields_set}
        if wishes.keys() <= {"user", "n"} and not isinstance(ask.user, list):
            return _json(model.recommend_columns(**wishes))
        return await slowly(lambda: model.recommend_columns(**wishes))

    @app.post("/predict", response_model=list[messages.Prediction])
    async def predict(ask: messages.Predict) -> Response:
        """Ratings for pairs of user and item, or for an item that is only a plot."""
        model.require(users=ask.users if ask.plot is None else ask.user, items=ask.items)
        match ask:
            case messages.Predict(plot=str(plot), users=None, items=None):
                return await slowly(
                    lambda: model.predict_plot(plot, **ask.model_dump(exclude={"plot", "users", "items"}))
                )
            case messages.Predict(plot=None, user=None, users=users, items=items) if (
                users is not None and items is not None
            ):
                return await slowly(lambda: model.predict(users, items))
        raise HTTPException(422, "Give either users and items, or a plot.")

    @app.post("/similar", response_model=list[messages.Neighbour])
    async def similar(ask: messages.Similar) -> Response:
        """Items like an item or a plot, or users like a user."""
        return await slowly(lambda: model.similar(**vars(ask)))

    @app.post("/explain", response_model=messages.Explanation)
    async def explain(ask: messages.Explain) -> Response:
        """The parts of a prediction, the ratings that count most, and the telling phrases."""
        model.require(users=ask.user)
        return await slowly(lambda: model.explain(**vars(ask)))

    @app.post("/phrases", response_model=list[messages.Phrase])
    async def phrases(ask: messages.Phrases) -> Response:
        """The phrases of a plot that most raise or lower the audience's rating."""
        return await slowly(lambda: model.phrases(**vars(ask)))

    @app.get("/search", response_model=list[messages.Found])
    async def search(q: Name, n: Annotated[int, Query(ge=1, le=messages.MAX_N)] = 10) -> Response:
        """Items by title."""
        return await slowly(lambda: model.search(q, n))

    @app.get("/ratings", response_model=list[messages.Rating])
    async def ratings(user: Name) -> Response:
        """What a known user rated."""
        return await slowly(lambda: model.ratings_of(user))

    about = messages.Health(
        status="ok",
        model=model.name,
        data=model.info["data"]["name"],
        generated=model.info["data"]["generated"],
        users=len(model.users),
        items=len(model.items),
        scale=dataclasses.asdict(model.scale),
        has_genres=bool(model.items.genre_members),
        example_user=model.user_ids[0],
    )

    @app.get("/health")
    async def health() -> messages.Health:
        """Which model this is."""
        return about

    for path, (name, kind) in _PAGE_FILES.items():
        content = resources.files(__package__).joinpath(name).read_bytes()
        app.add_route(path, Response(content, media_type=kind, headers=_PAGE_HEADERS), ["GET"])  # type: ignore[arg-type]
    return app


def _json(answer: Any) -> Response:
    return Response(msgspec.json.encode(_plain(answer)), media_type="application/json")


def _plain(answer: Any) -> Any:
    """A table becomes a list of rows."""
    if dataclasses.is_dataclass(answer):
        return {name: _plain(part) for name, part in vars(answer).items()}
    if isinstance(answer, pd.DataFrame | dict):
        return [
            dict(zip(answer, row, strict=True)) for row in zip(*(answer[name].tolist() for name in answer), strict=True)
        ]
    return answer


async def _refuse(request: Request, error: Exception) -> Response:
    status, headers, detail = 404 if isinstance(error, UnknownId) else 422, None, str(error)
    if isinstance(error, RequestValidationError):  # without the input, which may be huge, or not even valid JSON
        detail = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
    elif isinstance(error, RoutingError):
        status, headers, detail = 422 if error.status_code == 400 else error.status_code, error.headers, error.detail
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status, headers)
