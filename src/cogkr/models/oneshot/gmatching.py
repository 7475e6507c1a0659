"""GMatching."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch

from cogkr.blocks.examples import MAX_EXAMPLES, example_pairs, mean_neighbours
from cogkr.blocks.gradient import Embedding, GradientStage
from cogkr.blocks.search import linking_paths
from cogkr.core.bounds import check_bounds
from cogkr.core.explanation import Explanation
from cogkr.core.model import Model, named_vectors
from cogkr.core.query import Query
from cogkr.core.scores import DenseScores, Scores
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.forms import BLOCK_FLOATS, host, put
from cogkr.kernels.segments import group_means, take

_BLOCK = 1024  # pairs that a CPU matches at once, within its cache
_MAX_EPOCHS = 30


@dataclass(frozen=True)
class GMatchingConfig:
    embedding: int = 100
    context: int = 50  # neighbours that describe an entity
    process_steps: int = 2
    examples: int = 1  # at most, in a training episode
    negatives: int = 4
    margin: float = 5.0
    batch_size: int = 128
    learning_rate: float = 2e-3

    def __post_init__(self) -> None:
        check_bounds(self, embedding=(1, 2048), context=(1, 4096), process_steps=(1, 16), examples=(1, MAX_EXAMPLES))
        check_bounds(self, negatives=(1, 1024), margin=(0, 1000), batch_size=(1, 4096), learning_rate=(1e-8, 1))


class GMatching(Model):
    """Xiong et al. 2018, "One-Shot Relational Learning for Knowledge Graphs".

    An entity is `tanh(W mean([v_r, v_neighbour]))`, and a pair a residual network of its two entities. An LSTM cell
    refines the candidate pair while it reads the examples' mean; the score is the dot product of the two.
    """

    name = "gmatching"
    Config = GMatchingConfig
    by_example = True

    def __init__(self, config: GMatchingConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        size, pair = config.embedding, 2 * config.embedding
        self.entities = Embedding(num_entities, size, 0.3)
        self.relations = torch.nn.Parameter(torch.randn(2 * num_relations, size))
        self.describe = torch.nn.Linear(pair, size)
        self.mix = torch.nn.Sequential(
            torch.nn.Linear(pair, 2 * pair), torch.nn.ReLU(), torch.nn.Linear(2 * pair, pair)
        )
        self.norm = torch.nn.LayerNorm(pair)
        self.norm.weight.data.fill_(pair**-0.25)  # so that first scores are of the margin's order
        # The LSTM's gates by input: the candidate, which every step reads, the last state, and the examples.
        self.from_pair = torch.nn.Linear(pair, 4 * pair)
        self.from_state = torch.nn.Linear(pair, 4 * pair, bias=False)
        self.from_examples = torch.nn.Linear(pair, 4 * pair, bias=False)

    def batch_floats(self, graph: Graph) -> float:
        """The LSTM's gates and states for each pair that is matched."""
        config = self.config
        return 16 * config.batch_size * (1 + config.negatives) * config.process_steps * config.embedding

    def stages(self, data: TrainingSet) -> list[Stage]:
        return [_Training(self, data)]

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return named_vectors(self.entities.weight, self.relations)

    def encode(self, graph: Graph, query: Query, rows: np.ndarray, entities: np.ndarray) -> torch.Tensor:
        around = mean_neighbours(graph, query, rows, entities, self.config.context, (self.entities, self.relations))
        return self.describe(around).tanh()

    def _pair(self, both: torch.Tensor) -> torch.Tensor:
        return self.norm(both + self.mix(both))

    def shown(self, graph: Graph, query: Query, rng: np.random.Generator | None) -> torch.Tensor:
        """The mean of each row's examples: [batch, 2 * embedding]."""
        rows, pairs = example_pairs(graph, query, rng, self.config.examples)
        both = self.encode(graph, query, rows.repeat(2), pairs.ravel()).view(len(pairs), 2 * self.config.embedding)
        return group_means(self._pair(both), rows, len(query))

    def match(self, shown: torch.Tensor, heads: torch.Tensor, tails: torch.Tensor) -> torch.Tensor:
        """Scores [batch, candidates] of `tails` [batch, candidates, embedding]."""
        state = pair = self._pair(torch.cat([heads[:, None].expand_as(tails), tails], 2))
        gates, cell = self.from_pair(pair), torch.zeros(())
        for step in range(self.config.process_steps):
            read = gates + self.from_state(state) + self.from_examples(shown)[:, None] if step else gates
            enter, keep, new, leave = read.chunk(4, 2)
            cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
            state = pair + leave.sigmoid() * cell.tanh()
        return (state @ shown[:, :, None]).squeeze(2)

    @torch.no_grad()
    def score(self, graph: Graph, query: Query) -> Scores:
        self.check(graph, query)
        shown, everyone = self.shown(graph, query, None), np.arange(graph.num_entities)
        scores = shown.new_empty(len(query), len(everyone))
        block = _BLOCK if shown.is_cpu else BLOCK_FLOATS // self.from_pair.out_features
        size, hidden = max(block // len(everyone), 1), np.split(query.hidden, query.hidden_offsets[1:-1])
        # Rows that see the same graph share their descriptions of it.
        for _, run in groupby(range(len(query)), lambda row: (query.relations[row] >> 1, *hidden[row])):
            rows = list(run)
            described = self.encode(graph, query, np.full(len(everyone), rows[0]), everyone)
            for start in rows[::size]:
                part = slice(start, min(start + size, rows[-1] + 1))
                heads = take(described, query.heads[part])
                blocks = (tails.expand(len(heads), -1, -1) for tails in described.split(block))
                scores[part] = torch.cat([self.match(shown[part], heads, tails) for tails in blocks], 1)
        return DenseScores(host(scores))

    def explain(self, graph: Graph, query: Query, answer: int) -> Explanation:
        return linking_paths(graph, query, answer)


class _Training(GradientStage):
    name = "matching"
    model: GMatching

    def __init__(self, model: GMatching, data: TrainingSet) -> None:
        super().__init__(model, data, model.config.learning_rate)
        self.max_steps = max(500, _MAX_EPOCHS * data.epoch // model.config.batch_size)

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        """A hinge between each episode's answer and wrong ones: half of them any entity, half drawn by degree."""
        model, graph, (triples, query) = self.model, self.data.graph, self.own_batch(rng, evenly=True)
        size, shape = len(triples), (len(triples), model.config.negatives)
        wrong = np.where(
            rng.random(shape) < 0.5, rng.choice(graph.edges.target, shape), rng.integers(graph.num_entities, size=shape)
        )
        entities = np.column_stack([triples[:, ::2], wrong])
        rows = np.arange(size).repeat(entities.shape[1])
        described = model.encode(graph, query, rows, entities.ravel()).view(*entities.shape, -1)
        scores = model.match(model.shown(graph, query, rng), described[:, 0], described[:, 1:])
        known_rows, known = query.known(graph)
        false = ~np.isin(np.arange(size)[:, None] << 32 | wrong, known_rows << 32 | known) & (wrong != triples[:, 2:])
        return ((model.config.margin + scores[:, 1:] - scores[:, :1]).relu() * put(false, scores.device)).mean(), size
