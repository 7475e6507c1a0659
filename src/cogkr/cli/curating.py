"""The commands that work over a whole graph."""

from pathlib import Path
from typing import Annotated

import typer

import cogkr
from cogkr import data as library
from cogkr.cli.options import (
    Device,
    Json,
    ModelFile,
)
from cogkr.cli.output import print_rows
from cogkr.cli.progress import Meter

Count = Annotated[int, typer.Option("-k", metavar="N", help="How many to list.")]
Relations = Annotated[list[str] | None, typer.Option(metavar="REL", help="Only this relation.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write them, in the format that the ending names.")
]


def _checked(output: Path | None, model: Path) -> Path | None:
    """The file to write. Of several processes, only the first has one."""
    from cogkr.core import world

    if not (output and world.first()):
        return None
    library.check_output(output, [model])
    return output


def complete(
    model: ModelFile,
    k: Count = 100,
    relation: Relations = None,
    questions: Annotated[int | None, typer.Option(metavar="N", help="How many (head, relation) pairs to try.")] = None,
    mirrors: Annotated[bool, typer.Option("--mirrors", help="Also list mirrors of stored facts.")] = False,
    consistent: Annotated[
        bool, typer.Option("--consistent", help="Keep to the graph's types, single answers and implications.")
    ] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Give each fact's reasons.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a stopped run that had the same -o.")] = False,
    output: Output = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """List the likeliest facts that the graph lacks."""
    output = _checked(output, model)
    facts = cogkr.load(model, device=device).complete(
        k,
        relations=relation or (),
        questions=questions,
        mirrors=mirrors,
        consistent=consistent,
        explain=explain,
        journal=f"{output}.resume" if output else None,
        resume=resume,
        on_progress=Meter().count,
    )
    print_rows("facts", facts, output, as_json)


def audit(
    model: ModelFile,
    k: Count = 100,
    relation: Relations = None,
    output: Output = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """List the stored facts that look wrong, worst first."""
    output = _checked(output, model)
    print_rows(
        "facts",
        cogkr.load(model, device=device).audit(k, relations=relation or (), on_progress=Meter().count),
        output,
        as_json,
    )


def query(
    model: ModelFile,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="Such as: 'a knows ?y . ?y \"lives in\" ?x'.")],
    k: Count = 10,
    output: Output = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Answer a chain or an intersection of facts. What the graph proves comes first, then what is likely."""
    if output:
        library.check_output(output, [model], facts=False)
    print_rows("answers", cogkr.load(model, device=device).query(pattern, k), output, as_json)
