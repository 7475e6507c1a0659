"""The routes that put questions to the model, each single and batched."""

import asyncio
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from cogkr.errors import CogKRError
from cogkr.tasks.explain import WRITERS
from cogkr.web import schemas
from cogkr.web.answers import Answerer
from cogkr.web.worker import Busy, Handler, Worker

_AT_ONCE = 32  # items of one batch that wait together, so that other clients get their turns in between


def routes(answerer: Answerer, worker: Worker) -> APIRouter:
    router = APIRouter(tags=["Questions"])

    async def ask(handler: Handler, item: Any) -> Any:
        return await asyncio.wrap_future(worker.submit(handler, item))

    async def ask_alone(handler: Handler, item: Any) -> Any:
        try:
            return {"error": str(item)} if isinstance(item, CogKRError) else await ask(handler, item)
        except (CogKRError, Busy) as error:
            return {"error": str(error)}

    def add(handler: Handler, request: Any, reply: Any, summary: str) -> None:
        results, name = schemas.Results[reply], handler.__name__

        @router.post(f"/{name}", name=name, summary=summary, response_model=reply)
        async def single(body: request) -> Response:
            return JSONResponse(await ask(handler, body))

        @router.post(f"/{name}/batch", name=f"{name}_batch", summary="The same, for several", response_model=results)
        async def several(body: schemas.Batch[request]) -> Response:
            items, found = body.items, []
            for start in range(0, len(items), _AT_ONCE):
                found += await asyncio.gather(*(ask_alone(handler, item) for item in items[start : start + _AT_ONCE]))
            return await run_in_threadpool(JSONResponse, {"results": found})

    add(answerer.predict, schemas.Predict, schemas.Answers, "Give two of head, relation and tail; get the third")
    add(answerer.explain, schemas.Explain, schemas.Reasons, "Why the model believes a fact as much as it does")
    add(answerer.score, schemas.Score, schemas.Scored, "A fact's probability")
    add(answerer.query, schemas.Pattern, schemas.Matches, "Answers to a chain or an intersection of facts")

    @router.post("/why.{ending}", summary="An explanation as a file to share", response_class=Response)
    async def why(ending: Literal["html", "svg", "dot"], body: schemas.Explain) -> Response:
        content = await run_in_threadpool(WRITERS[f".{ending}"], await ask(answerer.explain, body))
        headers = {"content-disposition": f'attachment; filename="why.{ending}"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    return router
