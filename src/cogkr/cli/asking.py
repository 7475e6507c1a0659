"""The commands that put questions to a model."""

from pathlib import Path
from typing import Annotated, Any

import typer

import cogkr
from cogkr import data as library
from cogkr.cli.options import (
    Data,
    Device,
    Direction,
    Json,
    ModelFile,
    TableOutput,
    read,
    reading_options,
    words_of,
)
from cogkr.cli.output import note, print_json, print_rows
from cogkr.data import files
from cogkr.tasks import text, wording

BarEntity = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Keep this entity from the search.")]
BarType = Annotated[list[str] | None, typer.Option(metavar="TYPE", help="Keep entities of this type from the search.")]
BarRelation = Annotated[list[str] | None, typer.Option(metavar="REL", help="Keep this relation from the search.")]


@reading_options
def evaluate(
    model: ModelFile,
    data: Data,
    task: Annotated[
        str, typer.Option(metavar="entity|relation|triple", help="Rank entities, rank relations, or classify facts.")
    ] = "entity",
    split: Annotated[str, typer.Option(metavar="NAME", help="test, valid, or valid,test for both.")] = "test",
    direction: Direction = None,
    graph: Annotated[str | None, typer.Option(metavar="FILE", help="Reason over these facts instead.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Let other true answers count as rivals.")] = False,
    by: Annotated[list[str] | None, typer.Option(metavar="relation|distance", help="Break the metrics down.")] = None,
    relation: Annotated[list[str] | None, typer.Option(metavar="REL", help="Evaluate only this relation.")] = None,
    examples: Annotated[int | None, typer.Option(metavar="K", help="Show each relation by its first K facts.")] = None,
    all_entities: Annotated[bool, typer.Option("--all-entities", help="Ignore one-shot candidate lists.")] = False,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Rank held-out facts, beside a popularity baseline. A folder of .pairs tasks is scored by MAP."""
    from cogkr.data.pairs import task_folders

    result = cogkr.load(model, device=device).evaluate(
        data[0] if len(data) == 1 and task_folders(Path(data[0]).expanduser()) else read(data, reading),
        task=task,
        split=split,
        direction=direction,
        graph=None if graph is None else read([graph], reading),
        raw=raw,
        by=words_of(by),
        relations=relation or (),
        examples=examples,
        all_entities=all_entities,
    )
    (print_json if as_json else print)(result)


def predict(
    model: ModelFile,
    head: Annotated[str | None, typer.Option(metavar="H", help="An entity, by id or by label.")] = None,
    relation: Annotated[str | None, typer.Option(metavar="R", help="A relation, likewise.")] = None,
    tail: Annotated[str | None, typer.Option(metavar="T", help="An entity, likewise.")] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many answers.")] = 10,
    example: Annotated[
        list[str] | None, typer.Option(metavar="A B", help="A head and a tail, in place of --relation.")
    ] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="TYPE", help="Only answers of this type.")
    ] = None,
    candidate: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only the answers so named.")] = None,
    candidates: Annotated[Path | None, typer.Option(metavar="FILE", help="Only the answers listed here.")] = None,
    bar_entity: BarEntity = None,
    bar_type: BarType = None,
    bar_relation: BarRelation = None,
    explain: Annotated[bool, typer.Option("--explain", help="Give each answer's reasons.")] = False,
    output: TableOutput = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Give two of head, relation and tail; get the third. Stored facts are left out."""
    if output:
        library.check_output(output, [model, *([candidates] if candidates else [])], facts=False)
    answers = cogkr.load(model, device=device).predict(
        head,
        relation,
        tail,
        k,
        examples=[example[place : place + 2] for place in range(0, len(example), 2)] if example else (),
        types=types or (),
        candidates=[*(candidate or ()), *library.read_names(candidates)] if candidates else candidate or None,
        explain=explain,
        bar_entities=bar_entity or (),
        bar_types=bar_type or (),
        bar_relations=bar_relation or (),
    )
    if output:
        answers.save(output)
    if not answers:
        note("No candidate is left: each is barred, or is already stored as an answer.")
    if as_json:
        print_json({"answers": answers})
    elif explain:
        for answer in answers:
            lines = wording.evidence_lines(answer.explanation, 3)
            print(f"{text.named(answer.id, answer.label)}, with probability {answer.probability:.3f}", *lines, sep="\n")
    elif answers:
        print(answers)


@reading_options
def score(
    model: ModelFile,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The facts to judge.")],
    allow_unknown: Annotated[
        bool, typer.Option("--allow-unknown", help="Keep rows with unknown names, with no probability.")
    ] = False,
    output: TableOutput = None,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Give each fact's probability, in order. A stored fact is judged with itself hidden."""
    if output:
        library.check_output(output, [model, file], facts=False)
    print_rows(
        "facts", cogkr.load(model, device=device).score(file, allow_unknown=allow_unknown, **reading), output, as_json
    )


@reading_options
def explain(
    model: ModelFile,
    head: Annotated[str, typer.Argument(metavar="H", help="The head, by id or by label.")],
    relation: Annotated[str, typer.Argument(metavar="R", help="The relation.")],
    tail: Annotated[str, typer.Argument(metavar="T", help="The tail.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Also draw it: .html, .svg or .dot.")
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="How many pieces of evidence to print.")] = 5,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="FILE", help="Reason as if these facts were not stored.")
    ] = None,
    bar_entity: BarEntity = None,
    bar_type: BarType = None,
    bar_relation: BarRelation = None,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show why the model believes a fact as much as it does."""
    from cogkr.tasks.explain import WRITERS

    if output:
        files.check_picture(output, WRITERS, [model, *(hide or ())])
    reasons = cogkr.load(model, device=device).explain(
        head,
        relation,
        tail,
        hide=[fact for file in hide or () for fact in library.read_facts(file, **reading)],
        bar_entities=bar_entity or (),
        bar_types=bar_type or (),
        bar_relations=bar_relation or (),
    )
    if output:
        reasons.save(output)
    print_json(reasons) if as_json else print(wording.as_text(reasons, k))
