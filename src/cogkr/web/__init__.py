"""The browser explorer and the HTTP API. See docs/explorer.md."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import cogkr
from cogkr.data.dataset import as_dataset
from cogkr.data.files import PathLike
from cogkr.errors import CogKRError, require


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
    if not isinstance(model, str | os.PathLike):
        raise CogKRError("serve takes the path of a model file, which `save` writes; reviews are kept beside it")
    for module in ("fastapi_offline", "uvicorn"):
        require(module, "serve", "serving")
    from cogkr.web import server
    from cogkr.web.app import create_app
    from cogkr.web.guard import token_for
    from cogkr.web.store import Store

    token = token_for(host, token)
    with server.listen(host, port) as listener:
        trained = cogkr.load(model, device=device).state
        dataset = None if data is None else as_dataset(data)
        store = Store(Path(review or f"{model}.review.sqlite").expanduser())
        server.run(create_app(trained, Path(model).name, store, dataset, token), listener, token)
