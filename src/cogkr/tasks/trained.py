"""Everything that a model file holds, and the way to and from the file."""

from __future__ import annotations

import os
import threading
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cogkr.core import modelfile
from cogkr.core.calibration import Calibration
from cogkr.core.features import Habits
from cogkr.core.model import Model, restored, under
from cogkr.core.modelfile import NewerError
from cogkr.core.trainer import Checkpoint
from cogkr.graph import Catalog, Graph
from cogkr.models import METHODS, method
from cogkr.tasks.soundness import check_arrays, check_documents

_MAPPED_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class Trained:
    """A model with the graph that it reasons over.

    `learned` holds the facts that the weights were trained on. The graph may have more (those held out, or added
    since) or fewer. `training` is the JSON record of the run.
    """

    model: Model
    catalog: Catalog
    graph: Graph
    learned: np.ndarray
    calibration: Calibration
    training: dict[str, Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", self.model.about(self.catalog))

    def has_learned(self, facts: np.ndarray) -> np.ndarray:
        return Graph(self.learned, self.model.num_entities, self.model.num_relations).find(facts) >= 0


def save(trained: Trained, path: Path, checkpoint: Checkpoint | None = None) -> None:
    model, graph, calibration = trained.model, trained.graph, trained.calibration
    places = np.arange(len(graph)) if trained.learned is graph.facts else graph.find(trained.learned)
    learned = np.zeros(len(graph), bool)
    learned[places[places >= 0]] = True
    groups = {
        "graph": {"facts": graph.facts, "learned": learned, "removed": trained.learned[places < 0]},
        "calibration": {"weights": calibration.weights, "biases": calibration.biases, "curve": calibration.curve},
        "habits": vars(calibration.habits),
        "model": checkpoint.weights if checkpoint else model.arrays(),
        "resume": checkpoint.arrays if checkpoint else {},
    }
    manifest = {
        "model": model.name,
        "config": asdict(model.config),
        "trained_entities": model.num_entities,
        "calibration": calibration.summary,
        "training": trained.training,
        "resume": checkpoint.state if checkpoint else None,
    }
    names = {field.name: getattr(trained.catalog, field.name) for field in fields(Catalog)}
    catalog = {key: dict(value) if hasattr(value, "keys") else list(value) for key, value in names.items()}
    arrays = {f"{group}/{key}": array for group, members in groups.items() for key, array in members.items()}
    modelfile.write(path, manifest, catalog, arrays)


def load(path: Path, mapped: bool = False) -> tuple[Trained, Checkpoint | None]:
    """The model, and how to go on if its training was cut short. `mapped` is as for `modelfile.read`."""
    manifest, names, arrays = modelfile.read(path, mapped)

    def group(name: str) -> dict[str, np.ndarray]:
        return under(f"{name}/", arrays)

    with modelfile.blaming(path):
        if manifest["model"] not in METHODS:
            raise NewerError(f"{path} holds a {manifest['model']!r} model, which this cogkr lacks; upgrade cogkr")
        kind, catalog, stored = method(manifest["model"]), Catalog(**names), group("graph")
        if unknown := manifest["config"].keys() - {field.name for field in fields(kind.Config)}:
            raise NewerError(f"{path} has settings that this cogkr lacks ({', '.join(sorted(unknown))}); upgrade cogkr")
        check_documents(manifest, kind.Config, names)
        sizes = manifest["trained_entities"], len(catalog.relations)
        check_arrays(arrays, *sizes)
        graph = Graph(stored["facts"], len(catalog.entities), len(catalog.relations))
        if not np.may_share_memory(graph.facts, stored["facts"]):  # only facts that are in order are not copied
            raise ValueError("its facts are out of order")
        model = restored(kind, kind.Config(**manifest["config"]), sizes, group("model"))
        calibration = Calibration(Habits(**group("habits")), **group("calibration"), summary=manifest["calibration"])
        learned = graph.facts
        if len(stored["removed"]) or not stored["learned"].all():
            learned = np.concatenate([learned.compress(stored["learned"], 0), stored["removed"]])
        checkpoint = Checkpoint(group("model"), manifest["resume"], group("resume")) if manifest["resume"] else None
        return Trained(model, catalog, graph, learned, calibration, manifest["training"]), checkpoint


def opened(path: Path, device: torch.device) -> tuple[Trained, Checkpoint | None]:
    """`load`, for asking questions. Filling a gigabyte of memory can take seconds, and one answer needs a few rows.

    So a huge table is read from the file at first. It soon moves into memory, out of reach of any change there.
    """
    mapped = os.name == "posix"  # elsewhere a mapping locks the file
    trained, checkpoint = load(path, mapped)
    weights = trained.model.to(device).parameters()

    def move() -> None:
        for weight in huge:
            weight.data = torch.from_numpy(weight.detach().numpy().copy())

    if huge := [weight for weight in weights if mapped and weight.is_cpu and weight.nbytes >= modelfile.HUGE]:
        timer = threading.Timer(_MAPPED_SECONDS, move)
        timer.daemon = True
        timer.start()
    return trained, checkpoint
