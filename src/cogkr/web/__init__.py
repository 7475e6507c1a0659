"""The browser explorer and the HTTP API. See docs/explorer.md."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cogkr
from cogkr.data.files import PathLike
from cogkr.errors import CogKRError


def serve(
    model: PathLike,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    data: Any = None,
    review: PathLike | None = None,
    device: str | None = None,
) -> None:
    """Serve a model file until interrupted. `data` has the facts that the overview measures accuracy on."""
    if not (find_spec("fastapi_offline") and find_spec("uvicorn")):
        raise CogKRError("serving needs FastAPI and uvicorn; install them with: pip install 'cogkr[serve]'")
    from cogkr.web import server
    from cogkr.web.app import create_app
    from cogkr.web.guard import token_for
    from cogkr.web.store import Store

    token = token_for(host, token)
    with server.listen(host, port) as listener:
        trained = cogkr.load(model, device=device).state
        dataset = data if data is None or isinstance(data, cogkr.Dataset) else cogkr.read(data)
        store = Store(Path(review or f"{model}.review.sqlite").expanduser())
        server.run(create_app(trained, Path(model).name, store, dataset, token), listener, token)
