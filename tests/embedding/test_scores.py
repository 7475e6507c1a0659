"""Each score function against its formula, and against PyKEEN's with the same weights."""

import numpy as np
import pytest
import torch

from cogkr.blocks.words import Texts
from cogkr.core.query import Query
from cogkr.core.stage import TrainingSet
from cogkr.graph import Catalog, Graph
from cogkr.models import method

W = 32
GRAPH = Graph(np.array([[0, 0, 1], [0, 1, 2], [3, 0, 0], [1, 1, 2], [4, 0, 2]]), 5, 2)
NAMES = ["red fox", "red", "fox den", "Den", "owl"]
CATALOG = Catalog(NAMES, ["a", "b"], descriptions={"red fox": "sly fox", "red": "sly"})
H, R, T = 0, 2, 3


def random_model(name, **settings):
    """Weights are small, as PyKEEN clamps projections to the unit ball."""
    torch.manual_seed(0)
    kind = method(name)
    model = kind(kind.Config(width=W, **settings), 5, 2).about(CATALOG)
    model.stages(TrainingSet(GRAPH))
    for key, weights in model.state_dict().items():
        if weights.is_floating_point():
            weights.uniform_(0.5, 1.5) if key.endswith("running_var") else weights.normal_(std=0.1)
    return model


def parts(model, tail=T):
    return model.entities.weight[H], model.relations.weight[R], model.entities.weight[tail]


def scored(model, tail=T):
    """The score among all entities, which must be that of the triple alone."""
    score = model.score(GRAPH, Query.of([4, H], [1, R])).dense()[1, tail]
    assert model.score_triples(GRAPH, np.array([[H, R, tail]]))[0] == pytest.approx(score, abs=1e-5)
    return pytest.approx(score, abs=1e-5)


def z(vector):
    return torch.complex(*vector.chunk(2))


def unit(vector):
    return vector / vector.norm()


def matrix(r):
    return r[W : W + W * W].view(W, W) / W + torch.eye(W)


def dynamic(e, r):
    return (torch.outer(r[W:], e[W:]) + torch.eye(W)) @ e[:W]


def plane(e, r):
    return e - e.dot(unit(r[W:])) * unit(r[W:])


def tensor_layer(r):
    """W [slices, width, width], the two halves of V, b and u."""
    block = r[:-4].view(W + 1, 4, W + 1).transpose(0, 1)
    return block[:, :W, :W], block[:, :W, W], block[:, W, :W], block[:, W, W], r[-4:]


def ntn(h, r, t):
    w, for_head, for_tail, b, u = tensor_layer(r)
    return u @ torch.tanh(h @ w @ t + for_head @ h + for_tail @ t + b)


def normed(layer, x):
    fields = layer.running_mean, layer.running_var, layer.weight, layer.bias
    mean, variance, gain, bias = (field.view(-1, *[1] * (x.dim() - 1)) for field in fields)
    return (x - mean) / (variance + layer.eps).sqrt() * gain + bias


def tucker(m, h, r, t):
    return normed(m.after, torch.einsum("k,kij,i->j", r, m.core.view(-1, W, W), normed(m.before, h))) @ t


def conve(m, h, r, t):
    image = normed(m.convolve[0], torch.cat([h[:W], r]).view(1, -1, 16))
    patches = image[0].unfold(0, 3, 1).unfold(1, 3, 1)
    maps = torch.einsum("yxij,fij->fyx", patches, m.convolve[2].weight[:, 0])
    hidden = m.reduce[0].weight @ normed(m.convolve[3], maps).relu().flatten() + m.reduce[0].bias
    return normed(m.reduce[1], hidden).relu() @ t[:W] + t[W]


def proje(m, h, r, t):
    return torch.tanh(m.for_tails[0] * h + m.for_tails[1] * r + m.for_tails[2]) @ t + m.bias


FORMULAS = [
    ("transe", {"norm": 1}, lambda m, h, r, t: -(h + r - t).abs().sum()),
    ("transe", {"norm": 2}, lambda m, h, r, t: -(h + r - t).norm()),
    ("rotate", {"norm": 1}, lambda m, h, r, t: -(z(h) * (1j * r).exp() - z(t)).abs().sum()),
    ("rotate", {"norm": 2}, lambda m, h, r, t: -(z(h) * (1j * r).exp() - z(t)).norm()),
    ("transh", {}, lambda m, h, r, t: -(plane(h, r) + r[:W] - plane(t, r)).square().sum()),
    ("transr", {}, lambda m, h, r, t: -(h @ matrix(r) + r[:W] - t @ matrix(r)).square().sum()),
    ("transd", {}, lambda m, h, r, t: -(dynamic(h, r) + r[:W] - dynamic(t, r)).square().sum()),
    ("rescal", {}, lambda m, h, r, t: h @ r.view(W, W) @ t),
    ("distmult", {}, lambda m, h, r, t: (h * r * t).sum()),
    ("complex", {}, lambda m, h, r, t: (z(h) * z(r) * z(t).conj()).real.sum()),
    ("ntn", {}, lambda m, h, r, t: ntn(h, r, t)),
    ("tucker", {}, tucker),
    ("conve", {}, conve),
    ("proje", {}, proje),
]


@pytest.mark.parametrize(("name", "settings", "formula"), FORMULAS)
def test_follows_its_formula(name, settings, formula):
    model = random_model(name, **settings)
    assert formula(model, *parts(model)).item() == scored(model)


def test_ctransr_takes_the_nearest_cluster():
    model = random_model("ctransr", tie=0.3)
    model.clustered[:] = True
    h, r, t = parts(model)
    gap = h @ matrix(r) + r[:W] - t @ matrix(r)
    costs = [(gap + shift).square().sum() + 0.3 * shift.square().sum() for shift in r[W + W * W :].split(W)]
    assert len(costs) == 4
    assert -min(costs).item() == scored(model)


def word(model, text):
    return model.vocabulary.vectors.weight[model.vocabulary.read(Texts.of([text]), np.array([0]))[1].item()]


def test_ntn_builds_an_entity_from_the_words_of_its_name():
    model = random_model("ntn", words=True)
    head = (word(model, "red") + word(model, "fox")) / 2
    assert ntn(head, parts(model)[1], word(model, "den")).item() == scored(model)


def test_dkrl_sums_four_energies():
    model = random_model("dkrl", norm=1)
    h, r, t = parts(model, tail=1)
    heads, tails = (h, (word(model, "sly") + word(model, "fox")) / 2), (t, word(model, "sly"))
    assert -sum((a + r - b).abs().sum() for a in heads for b in tails).item() == scored(model, tail=1)


def test_dkrl_convolves_a_description():
    model = random_model("dkrl", encoder="cnn")
    (first, second), sly, fox, none = model.convolutions, word(model, "sly"), word(model, "fox"), torch.zeros(W)
    pooled = torch.maximum(first(torch.cat([sly, fox])), first(torch.cat([fox, none]))).tanh()
    torch.testing.assert_close(model.encode(GRAPH, np.array([0]))[0, W:], second(torch.cat([pooled, none])).tanh())


def test_rgcn_averages_its_neighbours_through_combined_bases():
    model = random_model("rgcn")
    own, *bases = model.layer.weight.split(W, 1)
    x = model.entities.weight.relu()

    def encoded(entity, edges):
        messages = [sum(a * v for a, v in zip(model.coefficients[r], bases, strict=True)) @ x[j] for r, j in edges]
        return own @ x[entity] + sum(messages) / len(edges) + model.layer.bias

    head, tail = encoded(H, [(0, 1), (2, 2), (1, 3)]), encoded(T, [(0, 0)])
    assert (head * parts(model)[1] * tail).sum().item() == scored(model)


def test_an_unknown_entity_comes_last_and_as_a_head_gives_a_tie():
    scores = random_model("transe").score(Graph(GRAPH.facts, 6, 2), Query.of([0, 5], [1, 1])).dense()
    assert scores[0, 5] < scores[0, :5].min()
    assert not scores[1].any()


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSTOW_HOME", str(tmp_path_factory.mktemp("pykeen")))
        return pytest.importorskip("pykeen.nn.modules")


def peer_tucker(peer, m, h, r, t):
    layer = peer.TuckERInteraction(W, len(r)).eval()
    layer.core_tensor.data = m.core.view(-1, W, W).transpose(0, 1)
    layer.head_batch_norm, layer.head_relation_batch_norm = m.before, m.after
    return layer(h[None], r[None], t[None])


def peer_conve(peer, m, h, r, t):
    layer = peer.ConvEInteraction(1, m.config.filters, None, 16, embedding_dim=W).eval()
    layer.hr2d.load_state_dict(m.convolve.state_dict() | {"2.bias": torch.zeros(m.config.filters)})
    layer.hr1d[0], layer.hr1d[2] = m.reduce[:2]
    return layer(h[None, :W], r[None], (t[None, :W], t[W:]))


def peer_proje(peer, m, h, r, t):
    layer = peer.ProjEInteraction(W, bias_initializer=torch.nn.init.zeros_, projection_initializer=torch.nn.init.zeros_)
    layer.d_e.data, layer.d_r.data, layer.b_c.data, layer.b_p.data = *m.for_tails, m.bias[0]
    return layer(h, r, t)


PEERS = [
    ("transe", {"norm": 1}, lambda p, m, h, r, t: p.TransEInteraction(1)(h, r, t)),
    ("transe", {"norm": 2}, lambda p, m, h, r, t: p.TransEInteraction(2)(h, r, t)),
    ("rotate", {"norm": 2}, lambda p, m, h, r, t: p.RotatEInteraction()(z(h), (1j * r).exp(), z(t))),
    ("transh", {}, lambda p, m, h, r, t: p.TransHInteraction(2, True)(h, (unit(r[W:]), r[:W]), t)),
    ("transr", {}, lambda p, m, h, r, t: p.TransRInteraction(2)(h, (r[:W], matrix(r)), t)),
    ("transd", {}, lambda p, m, h, r, t: p.TransDInteraction()(h.split(W), r.split(W), t.split(W))),
    ("rescal", {}, lambda p, m, h, r, t: p.RESCALInteraction()(h, r.view(W, W), t)),
    ("distmult", {}, lambda p, m, h, r, t: p.DistMultInteraction()(h, r, t)),
    ("complex", {}, lambda p, m, h, r, t: p.ComplExInteraction()(z(h), z(r), z(t))),
    ("ntn", {}, lambda p, m, h, r, t: p.NTNInteraction()(h, tensor_layer(r), t)),
    ("tucker", {}, peer_tucker),
    ("conve", {}, peer_conve),
    ("proje", {}, peer_proje),
]


@pytest.mark.parametrize(("name", "settings", "theirs"), PEERS)
def test_scores_as_pykeen_does(peer, name, settings, theirs):
    model = random_model(name, **settings)
    assert theirs(peer, model, *parts(model)).item() == scored(model)


def test_rgcn_encodes_as_pykeen_does(peer):
    from pykeen.nn.message_passing import BasesDecomposition

    model, edges = random_model("rgcn"), GRAPH.edges
    own, *bases = model.layer.weight.T.split(W)
    theirs = BasesDecomposition(num_bases=4, num_relations=4, input_dim=W, output_dim=W)
    with torch.no_grad():
        theirs.relation_representations.base._embeddings.weight[:] = torch.stack(bases).flatten(1)
        theirs.relation_representations.weight._embeddings.weight[:] = model.coefficients
    x, ids = model.entities.weight.relu(), (edges.source, edges.target, edges.relation)
    shares = torch.from_numpy(1 / GRAPH.degree[edges.source]).float()
    messages = theirs(x, *(torch.from_numpy(part).long() for part in ids), edge_weights=shares)
    torch.testing.assert_close(model.encode(GRAPH, np.arange(5)), x @ own + messages + model.layer.bias)
