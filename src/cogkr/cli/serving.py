"""The command that serves a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cogkr
from cogkr.cli.options import (
    Device,
    ModelFile,
    read,
    reading_options,
)


@reading_options
def serve(
    model: ModelFile,
    port: Annotated[int, typer.Option(metavar="N", help="The port; 0 takes a free one.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(metavar="SECRET", envvar="COGKR_TOKEN", help="Demand this token. One is made up if needed."),
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option("--data", metavar="DATA", help="Held-out facts, for the overview's accuracy.")
    ] = None,
    review: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where decisions are kept. Default: MODEL.review.sqlite.")
    ] = None,
    device: Device = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Explore a model in the browser, and answer over HTTP."""
    held_out = read(data, reading) if data else None
    cogkr.serve(model, port=port, host=host, token=token, data=held_out, review=review, device=device)
