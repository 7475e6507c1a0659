"""Puts the routes, the pages and the guard together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

import cogkr
from cogkr.core.ranking import batch_size
from cogkr.data.dataset import Dataset
from cogkr.errors import CogKRError
from cogkr.tasks.names import fact_ids
from cogkr.tasks.page import VIEWER
from cogkr.tasks.trained import Trained
from cogkr.web import accuracy, overview, questions, review, schemas
from cogkr.web.answers import Answerer
from cogkr.web.guard import Guard
from cogkr.web.jobs import Jobs
from cogkr.web.lookup import Lookup
from cogkr.web.store import Store
from cogkr.web.worker import Busy, Worker

_STATIC = Path(__file__).with_name("static")
_BATCH = 32
_ABOUT = (
    "Entities and relations are given by id or by label. A mistake gets a 4xx status and an `error`; in a batch, it "
    f"takes its item's place. A request holds at most {schemas.MAX_BODY:,} bytes."
)
Kind = Literal["entity", "relation"]
Text = Annotated[str, Query(max_length=schemas.MAX_NAME)]


async def _refuse(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return JSONResponse({"error": schemas.complaint(error.errors())}, 422)
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 429 if isinstance(error, Busy) else 400)


def _lookup_routes(trained: Trained, name: str, lookup: Lookup) -> APIRouter:
    router, graph = APIRouter(tags=["Names and health"]), trained.graph

    @router.get("/search", response_model=schemas.Hits)
    def search(q: Text = "", kind: Kind = "entity", k: Annotated[int, Query(ge=1, le=schemas.MAX_K)] = 10) -> Any:
        """Type-ahead over ids and labels, best first."""
        return {"matches": lookup.search(kind, q, k)}

    @router.get("/describe")
    def describe(name: Text, kind: Kind = "entity") -> dict[str, Any]:
        """What `search` gives for one name. An entity comes with the questions that it has stored answers to."""
        return lookup.describe(kind, name)

    @router.get("/health")
    async def health() -> schemas.Health:
        return schemas.Health(
            status="ok",
            version=cogkr.__version__,
            name=name,
            model=trained.model.name,
            entities=graph.num_entities,
            relations=graph.num_relations,
            facts=len(graph),
            limits={"bytes": schemas.MAX_BODY, "k": schemas.MAX_K, "batch": schemas.MAX_BATCH},
        )

    return router


def create_app(
    trained: Trained, name: str, store: Store, data: Dataset | None = None, token: str | None = None
) -> FastAPI:
    worker = Worker(min(_BATCH, batch_size(trained.graph, trained.model.dense)))
    answerer, lookup, jobs = Answerer(trained), Lookup(trained), Jobs(trained, worker, store)
    head, relation, _ = fact_ids(trained.catalog, trained.graph.facts[0].tolist())
    # The first question loads the kernels and builds the indexes, so no user should be the one to ask it.
    worker.submit(answerer.predict, schemas.Predict(head=head, relation=relation, explain=1)).exception()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        jobs.close()
        worker.close()

    app = FastAPIOffline(
        title="cogkr",
        version=cogkr.__version__,
        description=_ABOUT,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys((CogKRError, Busy, RequestValidationError, HTTPException), _refuse),
    )
    for router in (
        questions.routes(answerer, worker),
        _lookup_routes(trained, name, lookup),
        review.routes(trained, store, jobs),
        overview.routes(trained, lookup),
        accuracy.routes(data, jobs),
    ):
        app.include_router(
            router,
            prefix="/api",
            responses={"4XX": {"model": schemas.Failure, "description": "Refused"}},
            dependencies=[Depends(HTTPBearer())] if token else [],  # for the OpenAPI page; the guard checks it
        )
    app.add_api_route("/", lambda: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/viewer", StaticFiles(directory=VIEWER))
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=schemas.MAX_BODY)
    app.add_middleware(Guard, token=token)
    return app
