"""The commands that make a model, or change one."""

import time as clock
from pathlib import Path
from typing import Annotated, Any

import typer

import cogkr
from cogkr.cli.options import (
    Data,
    Device,
    Json,
    Method,
    ModelFile,
    ModelOutput,
    Seed,
    Settings,
    Steps,
    read,
    reading_options,
    settings_of,
)
from cogkr.cli.output import note, print_fields, print_json
from cogkr.cli.progress import Meter
from cogkr.errors import CogKRError
from cogkr.tasks import text

Targets = Annotated[list[str] | None, typer.Option(metavar="REL", help="Spend the effort on this relation.")]
Sampled = Annotated[bool, typer.Option("--sampled-negatives", help="Fit probabilities without the known-false facts.")]


def _calibration(summary: dict[str, Any]) -> str:
    fit = (
        f"fitted on {summary['facts']:,} facts against {summary['fitted_on']}"
        if summary["facts"]
        else "default weights"
    )
    return f"{fit}; they assume that {summary['base_rate']:.0%} of the facts asked about are true"


def demo(
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Keep the model.")] = None,
    model: Method = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Train on a built-in graph, then show answers with reasons."""
    note("The first run compiles the kernels, which takes a moment.")
    (print_json if as_json else print)(cogkr.demo(output, model=model, device=device, on_progress=Meter()))


def models(as_json: Json = False) -> None:
    """List the methods."""
    print_json({"models": cogkr.methods()}) if as_json else print(cogkr.methods())


@reading_options
def train(
    context: typer.Context,
    data: Data,
    output: ModelOutput,
    model: Method = None,
    time: Annotated[
        str | None,
        typer.Option(metavar="10m", help="The whole command's wall time. Default: until a plateau, at most 10m."),
    ] = None,
    steps: Steps = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Decides every random choice. Default: 0.")] = None,
    settings: Settings = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from a checkpoint, or train a model further.")
    ] = False,
    target: Targets = None,
    rules: Annotated[Path | None, typer.Option(metavar="FILE", help="Apply these AnyBURL rules; mine none.")] = None,
    sampled: Sampled = False,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Train a model, and write it as one self-contained file."""
    started = context.obj
    info = cogkr.train(
        data,
        output,
        model=model,
        time=time,
        steps=steps,
        seed=seed,
        settings=settings_of(settings),
        resume=resume,
        target=target or (),
        rules=rules,
        use_false_facts=not sampled,
        reading=reading,
        device=device,
        on_progress=Meter(),
        started=started,
    ).info
    seconds = clock.monotonic() - started
    if as_json:
        print_json({**info, "seconds": seconds, "output": str(output)})
        return
    fields = {"model": f"{info.model}, in {output}", "time": text.duration(seconds)}
    fields |= {"queries a second": round(info.queries_per_second), "validation MRR": info.valid_mrr}
    print_fields(
        {key: value for key, value in fields.items() if value} | {"probabilities": _calibration(info.calibration)}
    )


@reading_options
def calibrate(
    model: ModelFile,
    data: Data,
    output: ModelOutput,
    sampled: Sampled = False,
    device: Device = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit a model's probabilities again. It takes validation facts, and any known-false ones."""
    from cogkr.tasks.checkpoints import check_model_path

    check_model_path(output)
    reasoner = cogkr.load(model, device=device).calibrate(read(data, reading), use_false_facts=not sampled)
    reasoner.save(output)
    summary = reasoner.info.calibration
    print_json(summary) if as_json else print_fields({"probabilities": _calibration(summary)})


@reading_options
def update(
    model: ModelFile,
    output: ModelOutput,
    add: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Facts to add. Entities may be new.")] = None,
    remove: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Facts to remove.")] = None,
    describe: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ids with descriptions, for dkrl. They need be in no fact.")
    ] = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Change a model's graph, without retraining."""
    reasoner = cogkr.load(model, device="cpu").update(add or None, remove or None, describe=describe, **reading)
    reasoner.save(output)
    counts = reasoner.info["update"]
    print_json(counts) if as_json else print_fields({key.replace("_", " "): count for key, count in counts.items()})


@reading_options
def rules(
    data: Data,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write them all: as .tsv, .csv, .jsonl, .parquet, or else for AnyBURL.",
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", help="How many rules to show.")] = 20,
    time: Annotated[str | None, typer.Option(metavar="10s", help="How long to mine. Default: 10s.")] = None,
    steps: Steps = None,
    seed: Seed = 0,
    settings: Settings = None,
    target: Targets = None,
    context: Annotated[bool, typer.Option("--context", help="Find rules that hold only in some context.")] = False,
    given: Annotated[
        str | None, typer.Option(metavar="[X=|Y=]NAME", help="Find the rules that hold for this type or entity.")
    ] = None,
    as_json: Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Mine rules from DATA, or list those that a MODEL holds."""
    from cogkr.core.modelfile import is_model

    if len(data) == 1 and is_model(Path(data[0]).expanduser()):
        if time or steps or seed or settings or reading or context or given:
            raise CogKRError("a model's rules are learned already; give only -k, --target and -o")
        found = cogkr.load(data[0], device="cpu").rules(k, relations=target or (), output=output)
    else:
        found = cogkr.rules(
            read(data, reading),
            output,
            k=k,
            time=time,
            steps=steps,
            seed=seed,
            settings=settings_of(settings),
            target=target or (),
            context=context,
            given=given,
            on_progress=Meter(),
        )
    if not found:
        note("No rule was found; a lower --set min_support or min_confidence keeps weaker ones when mining.")
    elif output:
        note(f"Wrote all the rules to {output}.")
    if as_json:
        print_json({"rules": found})
    elif found:
        print(found)
