"""The commands that read and write data."""

from pathlib import Path
from typing import Annotated, Any

import typer

from cogkr import data as library
from cogkr.cli.options import Data, Json, reading_options
from cogkr.cli.output import note, print_fields, print_json, print_table

_SHOWN_ROWS = 50


def _print_rows(title: str, rows: list[dict[str, Any]]) -> None:
    if not rows:
        return
    columns = {key.replace("_", " "): [row[key] for row in rows[:_SHOWN_ROWS]] for key in rows[0]}
    if columns.get("label") == columns.get("relation"):
        columns.pop("label", None)
    print(f"\n{title}")
    print_table(columns)
    if len(rows) > _SHOWN_ROWS:
        print(f"and {len(rows) - _SHOWN_ROWS:,} more; --json lists them all")


def _report(result: dict[str, Any], notes: tuple[str, ...], as_json: bool) -> None:
    for message in notes:
        note(message)
    (print_json if as_json else print_fields)(result)


@reading_options
def inspect(data: Data, as_json: Json = False, *, reading: dict[str, Any]) -> None:
    """Show what was read, and what was skipped or merged."""
    summary = library.inspect(library.read(*data, **reading))
    if as_json:
        print_json(summary)
        return
    counts = {key.replace("_", " "): value for key, value in summary.items() if isinstance(value, int) and value}
    print_fields(counts | (summary["splits"] if summary["overlap"] else {}))
    _print_rows("Relations", summary["relation_statistics"])
    for key in ("mirrored_relations", "inverse_relations", "duplicate_relations"):
        _print_rows(key.replace("_", " ").capitalize(), summary[key])
    _print_rows("Overlap between splits, in facts", summary["overlap"])
    for key in ("files", "notes"):
        if summary[key]:
            print()
            print_table({key.capitalize(): summary[key]})


@reading_options
def convert(
    data: Data,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .tsv, .csv, .json, .jsonl, .parquet, .nt, .ttl or .cypher."
        ),
    ],
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Write the facts in another format. The output's ending names it."""
    library.check_output(output, data)
    dataset = library.read(*data, **reading)
    library.write(dataset, output)
    _report({"facts": len(dataset.graph()), "output": str(output)}, dataset.notes, as_json)


@reading_options
def split(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    valid: Annotated[
        float, typer.Option(metavar="SIZE", help="The share (under 1) or count to hold out for validation.")
    ] = 0.1,
    test: Annotated[
        float, typer.Option(metavar="SIZE", help="The share (under 1) or count to hold out for testing.")
    ] = 0.1,
    target: Annotated[list[str] | None, typer.Option(metavar="REL", help="Hold out only this relation.")] = None,
    entities: Annotated[
        bool, typer.Option("--entities", help="Hold out whole entities, with all their facts.")
    ] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Which split to draw.")] = 0,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Write train.tsv, valid.tsv and test.tsv without leaks."""
    whole = library.read(*data, **reading)
    dataset = library.split(whole, valid=valid, test=test, seed=seed, targets=target or (), entities=entities)
    library.write_splits(dataset, output)
    sizes = {"train": len(dataset.train), "valid": len(dataset.valid), "test": len(dataset.test)}
    _report({**sizes, "output": str(output)}, dataset.notes, as_json)
