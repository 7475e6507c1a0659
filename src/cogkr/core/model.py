"""The interface that every method implements."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import torch

from cogkr.core.bounds import check_array
from cogkr.core.devices import CPU, seeded
from cogkr.core.explanation import Explanation
from cogkr.core.query import Query
from cogkr.core.scores import Scores
from cogkr.graph import Catalog, Graph
from cogkr.kernels.forms import host

if TYPE_CHECKING:
    from cogkr.core.stage import Stage, TrainingSet


class HostBuffers(torch.nn.Module):
    """`to` moves its weights but not its own buffers: those hold indices and flags, which NumPy and kernels read."""

    def _apply(self, fn: Callable[[torch.Tensor], torch.Tensor], recurse: bool = True) -> Self:
        buffers = dict(self._buffers)
        super()._apply(fn, recurse)
        self._buffers.update(buffers)
        return self


class Model(HostBuffers, ABC):
    """Weights that score answers over a graph.

    The graph is an argument, and may differ from the one trained on: entities with an index of `num_entities` or
    more are new to the model, and must still get a finite score. The relations are always those trained on.
    `to` moves the weights to a device. What goes in and comes out is NumPy on any device.
    """

    name: ClassVar[str]
    Config: ClassVar[type]
    """A frozen dataclass of bool, int, float and str settings, each with a default."""
    by_example: ClassVar[bool] = False
    """Whether it knows a query's relation only by a few of its stored facts. That relation may then be a new one."""
    learns_relations: bool = False
    """Whether `score_relations` is a scorer that was trained for the job. `predict` then picks relations by it."""
    dense: bool = True
    """False if a query's memory does not grow with the entities, so that batches can stay large on a huge graph."""

    def __init__(self, config: Any, num_entities: int, num_relations: int) -> None:
        super().__init__()
        self.config = config
        self.num_entities = num_entities
        self.num_relations = num_relations

    @property
    def device(self) -> torch.device:
        """Where the weights are. A method that has none stays on the CPU."""
        return next((weight.device for weight in self.parameters()), CPU)

    @classmethod
    def defaults(cls, data: TrainingSet, seconds: float) -> dict[str, Any]:
        """The settings that follow from the graph's statistics and the time budget."""
        return {}

    @classmethod
    def configured(cls, data: TrainingSet, seconds: float, settings: Mapping[str, Any]) -> Any:
        """The user's `settings` over the `defaults`. For a method whose defaults depend on those settings."""
        return cls.Config(**{**cls.defaults(data, seconds), **settings})

    def batch_floats(self, graph: Graph) -> float:
        """Roughly what a step of training holds beyond the weights, for a method where that can be much."""
        return 0

    def about(self, catalog: Catalog) -> Model:
        """These weights, for the entities of `catalog`. Training and scoring always go through this.

        A method that reads names, descriptions or types returns a shallow copy that holds them, or raises if it
        needs some and there are none. It is called often with the catalog that it already holds.
        """
        return self

    def check(self, graph: Graph, query: Query, answers: np.ndarray | int = 0) -> None:
        """For a method to call before its kernels, which index its weights by the graph's relations."""
        query.check(graph, answers)
        if graph.num_relations != self.num_relations and not self.by_example:
            raise IndexError("the graph's relations are not those of the model")

    @abstractmethod
    def stages(self, data: TrainingSet) -> list[Stage]:
        """The phases of training, in order."""

    @abstractmethod
    def score(self, graph: Graph, query: Query) -> Scores:
        """Log-probability-like scores. A row's scores depend on nothing but the graph, the weights and that row."""

    @abstractmethod
    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        """The evidence for one answer to a query of one row."""

    def score_relations(self, graph: Graph, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """A score for each stored relation as the link from a head to its tail: float32 [pairs, relations].

        By default it is the tail's score in the query (head, relation, ?), which takes a query for every relation.
        """
        from cogkr.core.ranking import score_triples

        relations = 2 * np.arange(graph.num_relations)
        triples = np.stack(np.broadcast_arrays(heads[:, None], relations, tails[:, None]), 2)
        return score_triples(self, graph, triples.reshape(-1, 3)).reshape(len(heads), -1)

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        """The learned vectors, a row for each name: any of "entity", "relation" and "inverse_relation"."""
        return {}

    def searched(self, graph: Graph, query: Query) -> tuple[np.ndarray, np.ndarray] | None:
        """The nodes of each row's cognitive graph, as distinct (rows, entities). None for a method that has none."""
        return None

    def knows(self, entities: np.ndarray) -> np.ndarray:
        """Whether it can answer about each entity. A method that needs a trained vector cannot for a new one."""
        return np.ones(len(entities), bool)

    def auditor(self, catalog: Catalog) -> Model:
        """What to judge training facts with: a model that does not know them by heart."""
        return self

    def arrays(self) -> dict[str, np.ndarray]:
        """A copy of everything that was learned."""
        return {key: host(value).copy() for key, value in self.state_dict().items()}  # NumPy asks for huge pages

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take back what `arrays` gave. They may come from a file, so a method checks those that hold indices."""
        load_weights(self, arrays)


def load_weights(module: torch.nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    """Torch alone would round an array of another type without a word."""
    for key, own in module.state_dict().items():
        check_array(key, arrays[key], torch.empty(0, dtype=own.dtype).numpy().dtype.type, own.shape)
    module.load_state_dict({key: torch.from_numpy(value) for key, value in arrays.items()})


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays whose names start with `prefix`, named without it."""
    return {key.removeprefix(prefix): value for key, value in arrays.items() if key.startswith(prefix)}


class TooLargeError(ValueError):
    pass


class Blank(torch.overrides.TorchFunctionMode):
    """Leaves tables unfilled, makes none larger than `most`, and then takes over what would be copied into them.

    Drawing or copying a billion numbers takes seconds.
    """

    def __init__(self, most: float) -> None:
        super().__init__()
        self.most = most

    def __torch_function__(self, func: Any, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        makes = args and func in (torch.empty, torch.zeros, torch.ones, torch.full, torch.randn)
        if makes and math.prod(args if isinstance(args[0], int) else args[0]) > self.most:
            raise TooLargeError("its settings ask for more weights than it holds")
        if func is torch.Tensor.copy_ and isinstance(args[0], torch.nn.Parameter) and args[1].is_contiguous():
            return args[0].set_(args[1])
        return args[0] if func is torch.Tensor.normal_ else func(*args, **kwargs or {})


def build(kind: type[Model], config: Any, num_entities: int, num_relations: int, seed: int = 0) -> Model:
    """A new model, whose initial weights follow from `seed`. It is on the CPU, so they are the same for any device."""
    with seeded(seed):
        return kind(config, num_entities, num_relations)


def restored(kind: type[Model], config: Any, sizes: tuple[int, int], arrays: Mapping[str, np.ndarray]) -> Model:
    """The model whose `arrays` these are, and which now owns them. `sizes` counts its entities and relations."""
    with Blank(sum(array.size for array in arrays.values())):
        model = build(kind, config, *sizes)
        model.restore(arrays)
    return model


def named_vectors(entities: torch.Tensor | None, relations: torch.Tensor) -> dict[str, np.ndarray]:
    """What `Model.embeddings` gives, from a row for each entity, if any, and a row for each directed relation."""
    tables = {"entity": entities, "relation": relations[::2], "inverse_relation": relations[1::2]}
    return {kind: host(table.flatten(1)) for kind, table in tables.items() if table is not None}
