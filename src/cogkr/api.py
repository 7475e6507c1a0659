"""The Python interface. Each command is a thin layer over the call of the same name. See docs/python.md."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Any

from cogkr import data as datasets
from cogkr.core import world
from cogkr.core.devices import choose_device, within_memory
from cogkr.core.progress import OnProgress
from cogkr.core.settings import parse_seconds
from cogkr.data.dataset import as_dataset
from cogkr.data.files import PathLike
from cogkr.data.pairs import task_folders
from cogkr.errors import CogKRError
from cogkr.graph import Catalog
from cogkr.tasks import (
    audit,
    complete,
    conjunction,
    episodes,
    evaluate,
    explain,
    export,
    pairs,
    predict,
    protocols,
    trained,
    update,
)
from cogkr.tasks import demo as archipelago
from cogkr.tasks.agreement import check_same
from cogkr.tasks.bars import Bars
from cogkr.tasks.calibrate import recalibrate
from cogkr.tasks.checkpoints import check_model_path
from cogkr.tasks.names import Fact, Names, listed
from cogkr.tasks.results import Record, Table
from cogkr.tasks.teach import taught_by_name
from cogkr.tasks.train import Request, Run

log = logging.getLogger(__name__)
OnCount = Callable[[int, int], None]
"""Called with the questions answered so far, and their total."""

# One call at a time: each already uses every core, and models fill their caches unguarded.
_LOCK = threading.RLock()


@contextmanager
def _turn() -> Iterator[None]:
    with _LOCK, within_memory():
        yield


class Reasoner:
    """A trained model with its graph. It never changes, and its calls are safe from any thread.

    Entities and relations are given by id or by label. `data` is a Dataset, or anything that `read` takes.
    """

    def __init__(self, state: trained.Trained) -> None:
        self._state = state

    @property
    def state(self) -> trained.Trained:
        """What the functions of `cogkr.tasks` take. They are not safe from several threads."""
        return self._state

    @property
    def catalog(self) -> Catalog:
        return self._state.catalog

    @property
    def info(self) -> Record:
        """The method, its settings and device, the graph's size, the calibration, and how training went."""
        state = self._state
        return Record(
            model=state.model.name,
            settings=asdict(state.model.config),
            device=str(state.model.device),
            entities=state.graph.num_entities,
            relations=state.graph.num_relations,
            facts=len(state.graph),
            calibration=dict(state.calibration.summary),
            **{key: value for key, value in state.training.items() if key != "fingerprint"},
        )

    def __repr__(self) -> str:
        return "Reasoner(model={model!r}, entities={entities}, relations={relations}, facts={facts})".format(
            **self.info
        )

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        k: int = 10,
        *,
        examples: Iterable[Sequence[str]] = (),
        types: Names = (),
        candidates: Names | None = None,
        explain: bool = False,
        bar_entities: Names = (),
        bar_types: Names = (),
        bar_relations: Names = (),
    ) -> Table:
        """Give two of head, relation and tail; get the `k` likeliest for the third. Stored facts are left out.

        `types` and `candidates` restrict the answers. What is barred is kept from the search as well. In place of
        a relation, `examples` may give (head, tail) pairs of a new one.
        """
        bars = Bars(bar_entities, bar_types, bar_relations)
        with _turn():
            state = self._state
            if shown := list(examples):
                if relation is not None or (head is None) == (tail is None):
                    raise CogKRError("--example stands in for --relation, and goes with one of --head and --tail")
                state = taught_by_name(state, shown)
                relation = state.catalog.relations[-1]
            return predict.predict(state, (head, relation, tail), k, types, candidates, bars, explain)

    def score(self, facts: Any, *, allow_unknown: bool = False, **reading: Any) -> Table:
        """The probability of each fact, in order. A stored fact is judged with itself hidden."""
        rows = _facts(facts, reading)
        with _turn():
            return predict.score(self._state, rows, allow_unknown)

    def explain(
        self,
        head: str,
        relation: str,
        tail: str,
        *,
        hide: Iterable[Fact] = (),
        bar_entities: Names = (),
        bar_types: Names = (),
        bar_relations: Names = (),
    ) -> explain.Reasons:
        """The fact's probability and its evidence, as if the graph lacked the fact itself and those in `hide`."""
        bars = Bars(bar_entities, bar_types, bar_relations, hide)
        with _turn():
            return explain.explain(self._state, (head, relation, tail), bars)

    @world.job()
    def evaluate(
        self,
        data: Any,
        *,
        task: str = "entity",
        split: str = "test",
        direction: str | None = None,
        graph: Any = None,
        raw: bool = False,
        by: Names = (),
        relations: Names = (),
        examples: int | None = None,
        all_entities: bool = False,
    ) -> Record:
        """Rank the facts of a split that the model was not trained on. `graph` replaces the stored facts.

        With `examples`, or on one-shot data, each relation is shown by that many of its facts, and the rest are ranked.
        `task` may be "relation", to rank relations, or "triple", to tell true facts from false ones.
        A folder of `.pairs` tasks is scored by mean average precision.
        """
        options = task, split, direction, raw, listed(by), listed(relations), examples, all_entities
        check_same(model=self._state, options=options)
        if isinstance(data, str | Path) and task_folders(_path(data)):
            unused = graph is not None or examples is not None or raw or all_entities or set(listed(by)) - {"relation"}
            if unused or task != "entity" or direction not in (None, "tail"):
                raise CogKRError("fact prediction ranks the listed tails; it takes only --split and --relation")
            with _turn():
                return pairs.evaluate(self._state, _path(data), split, listed(relations))
        dataset, other = as_dataset(data), None if graph is None else as_dataset(graph)
        check_same(data=dataset, graph=other)
        with _turn():
            if task != "entity":
                if direction or examples is not None or all_entities:
                    raise CogKRError("--direction, --examples and --all-entities go with --task entity alone")
                return protocols.evaluate(self._state, dataset, task, split, other, raw, listed(by), listed(relations))
            if examples is not None or split in dataset.tasks:
                if other is not None or listed(by):
                    raise CogKRError(
                        "--graph and --by do not go with one-shot evaluation, which is by relation already"
                    )
                protocol = episodes.Protocol(
                    split, direction or "tail", 1 if examples is None else examples, raw, all_entities
                )
                return episodes.evaluate(self._state, dataset, protocol, listed(relations))
            return evaluate.evaluate(self._state, dataset, split, direction or "both", other, raw, by, relations)

    @world.job()
    def complete(
        self,
        k: int = 100,
        *,
        relations: Names = (),
        questions: int | None = None,
        mirrors: bool = False,
        consistent: bool = False,
        explain: bool = False,
        journal: PathLike | None = None,
        resume: bool = False,
        on_progress: OnCount | None = None,
    ) -> Table:
        """The `k` likeliest facts that the graph lacks. A `journal` file lets a stopped run `resume`."""
        request = complete.Request(k, tuple(listed(relations)), questions, mirrors, consistent)
        with _turn():
            return complete.complete(
                self._state, request, explain, None if journal is None else _path(journal), resume, on_progress
            )

    @world.job()
    def audit(self, k: int = 100, *, relations: Names = (), on_progress: OnCount | None = None) -> Table:
        """The `k` stored facts that look most wrong, each judged with itself hidden."""
        with _turn():
            return audit.audit(self._state, k, listed(relations), on_progress)

    def query(self, pattern: str, k: int = 10) -> Table:
        """Answers to a pattern such as `a knows ?y . ?y likes ?x`: those that the graph proves, then likely ones."""
        with _turn():
            return conjunction.answer(self._state, pattern, k)

    def rules(self, k: int | None = 100, *, relations: Names = (), output: PathLike | None = None) -> Table:
        """The `k` best rules that an `auto`, `rules` or `neurallp` model holds. `output` gets them all."""
        from cogkr.tasks.held_rules import held_rules

        with _turn():
            return held_rules(self._state, None if output is None else _path(output), k, listed(relations))

    def update(self, add: Any = None, remove: Any = None, *, describe: Any = None, **reading: Any) -> Reasoner:
        """The same weights over a changed graph. Added facts may bring new entities, but no new relations.

        `describe` maps ids to descriptions. An id that is new becomes an entity, though it is in no fact.
        """
        added = None if add is None else as_dataset(add, reading)
        removed = None if remove is None else _facts(remove, reading)
        texts = {} if describe is None else datasets.read_descriptions(describe, reading.get("encoding"))
        return Reasoner(update.update(self._state, added, removed, texts))

    def calibrate(self, data: Any, *, use_false_facts: bool = True) -> Reasoner:
        """The same model, with its probabilities fitted again on the validation facts of `data`."""
        with _turn():
            return Reasoner(recalibrate(self._state, as_dataset(data), use_false_facts))

    def export(self, folder: PathLike, *, format: str = "npy") -> Table:
        """Write the embeddings with their names: as "npy" arrays, or as "tsv", "csv", "jsonl" or "parquet" tables."""
        with _turn():
            return export.export(self._state, _path(folder), format)

    def save(self, path: PathLike) -> None:
        """Write one self-contained file, atomically. It may replace a model, but no other file."""
        check_model_path(_path(path))
        with _turn():
            trained.save(self._state, _path(path))


def load(path: PathLike, *, device: str | None = None) -> Reasoner:
    """Read a model file, or a checkpoint. `device` is "auto", "cpu", "cuda" or "cuda:N"; see docs/devices.md."""
    with _turn():
        state, checkpoint = trained.opened(_path(path), choose_device(device))
    if checkpoint:
        log.warning(f"{path} is a checkpoint, with default probabilities; `cogkr train --resume` finishes it.")
    return Reasoner(state)


@world.job()
def train(
    data: Any,
    output: PathLike | None = None,
    *,
    model: str | None = None,
    time: str | float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    target: Names = (),
    rules: PathLike | None = None,
    use_false_facts: bool = True,
    reading: Mapping[str, Any] | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
    started: float | None = None,
) -> Reasoner:
    """Train a model, and save it with checkpoints on the way if `output` is given.

    `time` bounds the whole call, counted from `started` (a `time.monotonic()` reading) if that is given. `steps`
    bounds each stage. With neither, training stops on a plateau. `device` is as for `load`.
    """
    started = monotonic() if started is None else started
    request = Request(
        model=model,
        seconds=None if time is None else parse_seconds(time),
        steps=steps,
        seed=seed,
        settings=settings or {},
        targets=tuple(listed(target)),
        rules=None if rules is None else _path(rules),
        use_false_facts=use_false_facts,
        device=choose_device(device),
    )
    run = Run(request, None if output is None else _path(output), resume, started)
    with within_memory():
        return Reasoner(run.train(as_dataset(data, reading), on_progress))


def demo(
    output: PathLike | None = None,
    *,
    model: str | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Record:
    """Train on a small made-up graph, then answer questions whose answers were held out."""
    facts, held_out = archipelago.archipelago()
    if output:
        check_model_path(_path(output))
    reasoner = train(facts, model=model, steps=archipelago.STEPS, device=device, on_progress=on_progress)
    if output:
        reasoner.save(output)
    result = reasoner.evaluate(held_out, direction="tail")
    questions = [
        Record(head=head, relation=relation, held_out=tail, answers=reasoner.predict(head, relation, k=3, explain=True))
        for head, relation, tail in held_out[::4]
    ]
    return archipelago.Tour(
        graph=archipelago.ABOUT,
        model=result.model,
        facts=len(facts),
        held_out=len(held_out),
        mrr=result.mrr,
        popularity_mrr=result.popularity["mrr"],
        questions=questions,
    )


def _path(path: PathLike) -> Path:
    return Path(path).expanduser()


def _facts(source: Any, reading: Mapping[str, Any]) -> Iterable[Fact]:
    """Facts in order. A list of them needs no reader."""
    if isinstance(source, list | tuple) and all(isinstance(fact, list | tuple) for fact in source):
        return source
    return datasets.read_facts(source, **reading)
