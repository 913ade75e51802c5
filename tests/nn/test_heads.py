import pytest
import torch
from torch.nn import functional as F

from mlcc import InputError, read_labels
from mlcc.nn.dropout import Dropout
from mlcc.nn.encoders import Features
from mlcc.nn.head_start import HeadStart, NameEmbeddings
from mlcc.nn.heads import HEADS
from mlcc.nn.heads.base import HeadShape
from mlcc.nn.heads.encoder_layer import EncoderLayer
from mlcc.nn.heads.mlgcn import normalised_adjacency
from mlcc.nn.heads.semantic_attention import SemanticAttention
from mlcc.nn.labels import LabelFacts, label_graph, label_vectors
from mlcc.testing import HeadSuite
from mlcc.testing.heads import make
from tests.nn.plain import UnfoldedAttention


class TestEveryHead(HeadSuite):
    names = tuple(HEADS)


def test_folded_attention_equals_the_original_with_its_gradients():
    torch.manual_seed(0)
    folded = SemanticAttention(7, 5, 9)
    plain = UnfoldedAttention(folded)
    cells, vectors = torch.randn(3, 6, 7, requires_grad=True), torch.randn(4, 5, requires_grad=True)
    fast, slow = folded(cells, vectors), plain(cells, vectors)
    torch.testing.assert_close(fast, slow)
    shared = [cells, vectors, folded.cell_map.weight, folded.label_map.weight]
    *gradients, of_score = torch.autograd.grad(fast[0].square().sum(), [*shared, folded.score])
    *expected, of_third = torch.autograd.grad(slow[0].square().sum(), [*shared, plain.third.weight])
    torch.testing.assert_close(gradients, expected)
    torch.testing.assert_close(plain.last.weight.T * of_score, of_third)


def test_the_attention_head_is_its_formula_and_hidden_units_start_silent():
    head, cells, y = make("attention")
    for parameter in (head.cell_weights, head.pooled_weights):
        torch.nn.init.normal_(parameter)
    pooled = torch.randn(64, 12)
    m = torch.einsum("cd,bsd->bcs", head.cell_weights, F.layer_norm(cells, [12]))
    expected = F.layer_norm(pooled, [12]) @ head.pooled_weights.T + head.bias + (m.softmax(2) * m).sum(2)
    torch.testing.assert_close(head.eval()(cells, pooled=pooled).logits, expected)
    deeper = HEADS["attention"](HeadShape(12, 16, hidden=8), LabelFacts.from_rows(y))
    deeper.load_state_dict(head.state_dict(), strict=False)
    logits = deeper(cells, pooled=pooled).logits
    torch.testing.assert_close(logits, expected)
    logits.sum().backward()
    assert deeper.cell_network[2].weight.grad.any()
    assert deeper.pooled_network[2].weight.grad.any()


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    x = torch.ones(301, 333, requires_grad=True)
    dropped = Dropout(0.2)(x)
    assert (dropped == 0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.007)
    assert torch.autograd.grad(dropped.sum(), x)[0].equal(dropped)
    assert Dropout(0.2).eval()(x).equal(x)


def test_mlgcns_dropout_leaves_the_mean_logit_as_it_is_at_prediction():
    head, cells, _ = make("mlgcn")
    cells = torch.randn_like(cells[:1]).expand(4000, -1, -1)
    with torch.no_grad():
        noisy, clean = head.train()(cells).logits, head.eval()(cells[:1]).logits[0]
    assert ((noisy.mean(0) - clean).abs() < 4 * noisy.std(0) / len(noisy) ** 0.5).all()


def test_ssgrl_step_is_the_gated_update_as_written():
    head, _, _ = make("ssgrl")
    h, p = torch.randn(4, 16), head.graph
    w_u, w_r, w = head.from_messages(torch.cat([p @ h, p.T @ h], 1)).split(16, 1)
    u_u, u_r = head.gates_from_state(h).split(16, 1)
    u, reset = (w_u + u_u).sigmoid(), (w_r + u_r).sigmoid()
    expected = (1 - u) * h + u * (w + head.candidate_from_state(reset * h)).tanh()
    torch.testing.assert_close(head.propagate(h[None])[0], expected)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("first", [0, 3])
def test_the_encoder_layer_equals_torchs_own_and_loads_its_weights(training, first):
    torch.manual_seed(0)
    plain = torch.nn.TransformerEncoderLayer(8, 4, 8, dropout=0.0, batch_first=True).train(training)
    for parameter in plain.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    layer = EncoderLayer(8, heads=4, dropout=0.0).train(training)
    layer.load_state_dict(plain.state_dict())
    tokens, weights = torch.randn(2, 7, 8, requires_grad=True), torch.randn(2, 7 - first, 8)
    fast, slow = layer(tokens, first), plain(tokens)[:, first:]
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad(each, tokens, weights) for each in (fast, slow)))


def test_ctran_reveals_up_to_three_quarters_of_the_known_labels_and_uses_them():
    head, cells, _ = make("ctran")
    y = torch.tensor([1.0, 0] * 4 + [torch.nan] * 4).repeat(500, 1)
    known = head.reveal(y)
    assert set((~known.isnan()).sum(1).tolist()) == set(range(7))
    assert ((known == y) | known.isnan()).all()
    hidden = torch.full((64, 4), torch.nan)
    torch.testing.assert_close(head.eval()(cells, hidden).logits, head(cells).logits)
    hidden[:, 0] = 1
    assert not torch.allclose(head(cells, hidden).logits[:, 1:], head(cells).logits[:, 1:])


def test_check_values_of_the_label_graph(shared):
    table = read_labels(shared / "data/coco/full-train-labels.csv")
    y = torch.tensor(table.values)
    person, racket, graph = table.labels.index("person"), table.labels.index("tennis racket"), label_graph(y)
    assert y[:, person].sum() == 45174
    assert graph[racket, person] == pytest.approx(0.989865, abs=1e-6)
    assert graph[person, racket] == pytest.approx(0.051888, abs=1e-6)
    assert (graph >= 0.4).sum() - 80 == 111
    assert normalised_adjacency(graph)[person, racket] == pytest.approx(0.004277, abs=1e-6)
    assert normalised_adjacency(graph)[racket, person] == 0


def test_the_label_graph_leaves_unknowns_out():
    y = torch.tensor([[1, 1, 0], [1, torch.nan, 0], [1, 0, 0]])
    assert label_graph(y).tolist() == [[1, 0.5, 0], [1, 1, 0], [0, 0, 0]]


def test_word_vectors_are_averaged_over_a_name(tmp_path):
    file = tmp_path / "glove.txt"
    file.write_text("the 9 9\nhot 1 0\ndog 0 3\n")
    assert label_vectors(["Dog", "hot_dog"], str(file)).tolist() == [[0, 3], [0.5, 1.5]]
    with pytest.raises(InputError, match="no vector for 'cat'"):
        label_vectors(["cat"], str(file))
    file.write_text("dog 0 three\n")
    with pytest.raises(InputError, match="a word and its numbers"):
        label_vectors(["dog"], str(file))


def test_sentence_vectors_carry_meaning_at_gloves_norm():
    cat, kitten, bus = vectors = label_vectors(
        ["cat", "kitten", "bus"], "sentence-transformers/all-MiniLM-L6-v2"
    )
    assert cat @ kitten > 1.5 * cat @ bus
    torch.testing.assert_close(vectors.norm(dim=1), torch.full((3,), 6.5))


@pytest.mark.parametrize("meaningful", [True, False])
def test_the_head_start_takes_up_only_names_that_mean_something(meaningful):
    torch.manual_seed(0)
    y = (torch.rand(300, 10) < 0.3).float()
    pooled = torch.cat([y, torch.zeros(300, 10)], 1) + 0.5 * torch.randn(300, 20)
    texts = 10 * torch.eye(20)[:10] if meaningful else 10 * torch.eye(20)[10:]
    start = HeadStart(10, 20, 20)
    assert start.fit(NameEmbeddings(texts, torch.eye(20)), pooled, y) == (10 if meaningful else 0)
    zero_shot = F.normalize(pooled, dim=1) @ texts.T
    torch.testing.assert_close(
        start(Features(None, pooled)), 0.4 * (zero_shot - zero_shot.mean(0)) * meaningful
    )
