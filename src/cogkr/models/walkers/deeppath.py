"""DeepPath."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from cogkr.blocks.ranker import Classifying, LinearRanker, RankerConfig
from cogkr.blocks.search import links
from cogkr.blocks.tally import Tally
from cogkr.core.bounds import check_bounds
from cogkr.core.query import Query
from cogkr.core.stage import Stage, TrainingSet
from cogkr.graph import Graph
from cogkr.kernels.actions import Actions
from cogkr.kernels.forms import host, put
from cogkr.kernels.paths import NONE
from cogkr.kernels.ragged import best_in_rows, paired_dots
from cogkr.kernels.segments import take
from cogkr.kernels.simd import LANES
from cogkr.models.walkers.member import MemberConfig, member_stages, new_member
from cogkr.models.walkers.reinforce import Episode, PolicyStage, Reinforce
from cogkr.models.walkers.walk import Policy, States, Walk
from cogkr.models.walkers.walker import PolicyConfig

_FAN, _FOUND, _TAUGHT = 16, 8, 2  # of the teacher's search, and the paths of each pair that it shows


@dataclass(frozen=True)
class DeepPathConfig(MemberConfig, PolicyConfig, RankerConfig):
    embedder: str = "transe"
    paths: int = 20
    classifier_rate: float = 0.1
    epochs: float = 20.0
    entropy: float = 0.05
    global_reward: float = 0.1
    efficiency_reward: float = 0.8
    diversity_reward: float = 0.1

    def __post_init__(self) -> None:
        for base in (MemberConfig, PolicyConfig, RankerConfig):
            base.__post_init__(self)
        check_bounds(self, entropy=(0, 100), global_reward=(0, 100), efficiency_reward=(0, 100))
        check_bounds(self, diversity_reward=(0, 100), classifier_rate=(1e-8, 10))


class GoalPolicy(Policy):
    """Picks a relation from `[v_here, v_goal - v_here]` and the relation asked, then any of that relation's edges."""

    stops = False

    def __init__(self, vectors: Callable[[np.ndarray], torch.Tensor], width: int, kinds: int, hidden: int) -> None:
        super().__init__()
        hidden = -(-hidden // LANES) * LANES
        self.vectors = vectors
        self.queries = torch.nn.Embedding(kinds, 2 * hidden)
        self.w1, self.w2 = torch.nn.Linear(2 * width, 2 * hidden), torch.nn.Linear(2 * hidden, hidden)
        self.relations = torch.nn.Parameter(0.1 * torch.randn(kinds, hidden))

    def begin(self, query: Query, goals: np.ndarray | None) -> torch.Tensor:
        assert goals is not None
        return torch.cat([self.vectors(goals), take(self.queries.weight, query.relations)], 1)

    def remember(self, memory: torch.Tensor, relations: np.ndarray, entities: np.ndarray) -> torch.Tensor:
        return memory

    def wanted(self, memory: torch.Tensor, entities: np.ndarray) -> torch.Tensor:
        here = self.vectors(entities)
        goal, asked = memory.split([here.shape[1], self.w1.out_features], 1)
        return self.w2((self.w1(torch.cat([here, goal - here], 1)) + asked).relu()).relu()

    def logits(self, states: States, actions: Actions) -> torch.Tensor:
        wanted = self.wanted(states.memory, states.entities)
        return paired_dots(wanted, actions.state, self.relations, actions.relation) - put(actions.crowd, wanted.device)


class DeepPath(LinearRanker):
    """Xiong, Hoang and Wang 2017, "DeepPath: A Reinforcement Learning Method for Knowledge Graph Reasoning".

    An agent learns to walk from a pair's head to its tail: first from a teacher, then from rewards. The relation paths
    that it succeeds with most often become the yes-or-no features of a logistic model.
    """

    name = "deeppath"
    Config = DeepPathConfig

    def __init__(self, config: DeepPathConfig, num_entities: int, num_relations: int) -> None:
        super().__init__(config, num_entities, num_relations)
        self.embedder = new_member(config, num_entities, num_relations)
        width = self.embedder.entities.weight.shape[1]
        self.policy = GoalPolicy(self._vectors, width, 2 * num_relations, config.hidden)

    def _vectors(self, entities: np.ndarray) -> torch.Tensor:
        return take(self.embedder.entities.weight, np.ascontiguousarray(entities))

    def embeddings(self, graph: Graph) -> dict[str, np.ndarray]:
        return self.embedder.embeddings(graph)

    def features(self, resource: np.ndarray) -> np.ndarray:
        return np.ones_like(resource)

    def walk(self, graph: Graph, query: Query, goals: np.ndarray) -> Walk:
        nowhere = np.full(len(query), -1)
        return Walk(self.policy, graph, query, self.config.hops, self.config.neighbours, nowhere, goals)

    def stages(self, data: TrainingSet) -> list[Stage]:
        agent = [Teaching(self, data), PathFinding(self, data)]
        return [
            *member_stages(self.embedder, self.config, data),
            *agent,
            Classifying(self, data, self.config.classifier_rate),
        ]


class Teaching(PolicyStage):
    """Imitates, step by step, paths that a two-sided search finds, drawn by their resource."""

    name = "teaching"
    share, validated = 0.3, False
    model: DeepPath

    def loss(self, rng: np.random.Generator) -> tuple[torch.Tensor, int]:
        graph, policy, (triples, query) = self.data.graph, self.model.policy, self.own_batch(rng)
        found = links(graph, query, triples[:, 2], self.model.config.hops, _FAN, _FOUND)
        shown = best_in_rows(found.pair, found.resource / rng.standard_exponential(len(found.pair)), _TAUGHT)
        paths, steps = np.nonzero(found.relations[shown] != NONE)
        relations, facts = (column[shown[paths], steps].astype(np.int64) for column in (found.relations, found.facts))
        entities = graph.facts[facts, 2 * (relations & 1)].astype(np.int64)
        wanted = policy.wanted(take(policy.begin(query, triples[:, 2]), found.pair[shown[paths]]), entities)
        loss = cross_entropy(wanted @ policy.relations.T, put(relations, wanted.device), reduction="sum")
        return loss / len(query), len(query)


class PathFinding(Reinforce):
    """A success earns for reaching the goal, for being short, and for being unlike the paths found before."""

    name = "path finding"
    validated = False
    model: DeepPath

    def __init__(self, model: DeepPath, data: TrainingSet) -> None:
        super().__init__(model, data)
        self.tally = Tally(model.config.hops)
        # The mean cosine with a relation's earlier paths is one product with the mean of their unit vectors.
        self.directions = np.zeros(model.embedder.relations.weight.shape)
        self.found = np.zeros(len(self.directions))

    def own_part(self, count: int) -> slice:
        """The rewards and the tally depend on every path found, so each process walks the whole batch."""
        return slice(0, count)

    def rewards(self, episode: Episode) -> np.ndarray:
        config, hits = self.model.config, episode.hits
        paths, counts = episode.walks.steps(hits)[:, 0], episode.counts[hits]
        relations = episode.query.relations[episode.walks.rows[hits]]
        table = self.model.embedder.relations.weight
        vectors = (host(table[put(paths, table.device)]) * (paths != NONE)[..., None]).sum(1)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        likeness = (vectors * self.directions[relations]).sum(1) / self.found[relations].clip(1)
        rewards = np.full(len(hits), -config.global_reward, float)
        rewards[hits] = config.global_reward + config.efficiency_reward / (paths != NONE).sum(1)
        rewards[hits] -= config.diversity_reward * likeness
        np.add.at(self.directions, relations, vectors)
        self.found += np.bincount(relations, minlength=len(self.found))
        self.tally.add(relations, paths, np.sqrt(counts))
        return rewards

    def finish(self) -> None:
        self.model.keep(self.tally)

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | self.tally.arrays() | {"directions": self.directions, "found": self.found}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.tally.restore(arrays, 2 * self.model.num_relations)
        self.directions[:], self.found[:] = arrays["directions"], arrays["found"]
