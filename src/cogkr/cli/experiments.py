"""The commands that compare methods, search their settings, and export what they learned."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cogkr
from cogkr.cli.options import (
    Data,
    Device,
    Direction,
    Json,
    Method,
    ModelFile,
    Seed,
    Settings,
    Steps,
    TableOutput,
    read,
    reading_options,
    settings_of,
    words_of,
)
from cogkr.cli.output import print_json
from cogkr.cli.progress import Meter


@reading_options
def compare(
    data: Data,
    model: Annotated[list[str], typer.Option(metavar="NAME", help="A method to train.")],
    time: Annotated[str | None, typer.Option(metavar="1m", help="Training time for each method. Default: 1m.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME.KEY=VALUE", help="Change a setting of one method.")
    ] = None,
    split: Annotated[str, typer.Option(metavar="NAME", help="The facts to rank: test or valid.")] = "test",
    direction: Direction = None,
    output: TableOutput = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also draw it: .png, .svg or .pdf.")] = None,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Train several methods under one budget, and tabulate them."""
    table = cogkr.compare(
        read(data, reading),
        words_of(model),
        output,
        plot=plot,
        time=time,
        steps=steps,
        seed=seed,
        settings=settings_of(settings),
        split=split,
        direction=direction,
        device=device,
        on_progress=Meter(),
    )
    print_json({"title": table.title, "models": table}) if as_json else print(table)


@reading_options
def tune(
    data: Data,
    model: Method = None,
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY[=RANGE]", help="A setting to search, over LOW..HIGH or A,B,C."),
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="How many models to train.")] = 20,
    time: Annotated[str | None, typer.Option(metavar="1m", help="Training time for each trial. Default: 1m.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    settings: Settings = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Keep the best model.")] = None,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Search a method's settings for the best validation MRR."""
    result = cogkr.tune(
        read(data, reading),
        output,
        model=model,
        search=dict(given.partition("=")[::2] for given in search or ()),
        trials=trials,
        time=time,
        steps=steps,
        seed=seed,
        settings=settings_of(settings),
        device=device,
        on_progress=Meter(),
    )
    (print_json if as_json else print)(result)


def export(
    model: ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    form: Annotated[
        str,
        typer.Option("--format", metavar="NAME", help="npy, with the names beside it; or tsv, csv, jsonl, parquet."),
    ] = "npy",
    as_json: Json = False,
) -> None:
    """Write a model's embeddings with their names."""
    written = cogkr.load(model, device="cpu").export(output, format=form)
    print_json({"embeddings": written}) if as_json else print(written)
