"""The arguments and flags that several commands share."""

import functools
from collections.abc import Callable
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

import cogkr
from cogkr.errors import CogKRError

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
ModelOutput = Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="The method; `cogkr models` lists them. Default: auto.")
]
Steps = Annotated[
    int | None, typer.Option(metavar="N", help="Steps for each stage. With a seed, the run is repeatable.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Decides every random choice.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one of the method's settings.")
]
Device = Annotated[
    str | None,
    typer.Option(
        metavar="auto|cpu|cuda[:N]", help="Where the model runs. Default: COGKR_DEVICE, or a GPU if there is one."
    ),
]
TableOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Also write a .tsv, .csv, .json, .jsonl or .parquet."),
]
Direction = Annotated[str | None, typer.Option(metavar="both|tail|head", help="Which end to predict.")]
Data = Annotated[list[str], typer.Argument(metavar="DATA", help="Files, a folder, or a benchmark's name.")]

_READING: dict[str, tuple[Any, str, str | None, str]] = {
    "columns": (str, "--columns", "H,R,T", "The head, relation and tail columns, by name or number; =NAME is fixed."),
    "wide": (bool, "--wide", None, "The table has a key column, then one column for each relation."),
    "header": (bool, "--header/--no-header", None, "Whether the first row names the columns."),
    "separator": (str, "--separator", "CHAR", "The character between cells, or tab or space."),
    "encoding": (str, "--encoding", "NAME", "The text encoding, such as cp1250 or shift_jis."),
    "sheet": (str, "--sheet", "NAME", "The one sheet of a workbook to read."),
    "labels": (Path, "--labels", "FILE", "A table of ids and their labels."),
    "types": (Path, "--types", "FILE", "A table of ids and their types."),
    "descriptions": (Path, "--descriptions", "FILE", "A table of ids and their descriptions."),
    "false_facts": (Path, "--false-facts", "FILE", "Facts that are known to be false."),
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's keyword-only `reading` parameter with the reading flags.

    The command gets the flags that were given as `reading`, a dict of keyword arguments for `read`.
    """

    @functools.wraps(command)
    def with_flags(*arguments: Any, **keywords: Any) -> None:
        given = {name: value for name in _READING if (value := keywords.pop(name, None)) is not None}
        command(*arguments, **keywords, reading=given)

    parameters = [own for own in signature(command, eval_str=True).parameters.values() if own.name != "reading"]
    for name, (kind, flag, metavar, text) in _READING.items():
        option = typer.Option(flag, metavar=metavar, help=text, show_default=False)
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])
        )
    vars(with_flags)["__signature__"] = signature(command).replace(parameters=parameters, return_annotation=None)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def settings_of(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise CogKRError(f"--set takes KEY=VALUE, not {pair!r}")
    return dict(pair.split("=", 1) for pair in pairs or ())


def read(sources: list[str], reading: dict[str, Any]) -> "cogkr.Dataset":
    from cogkr.data.dataset import as_dataset

    return as_dataset(sources, reading)


def words_of(given: list[str] | None) -> list[str]:
    """A repeatable flag whose values hold no commas may list them with commas too."""
    return [word.strip() for value in given or () for word in value.split(",")]
