"""The fast forms against the textbook ones, and every network under mixed precision."""

import itertools

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from lightning_vqa import networks
from lightning_vqa.data.module import VQAData
from lightning_vqa.networks import heads
from lightning_vqa.networks.batch import END, Targets
from lightning_vqa.networks.layers import INPUT_SCALE, Dropout
from lightning_vqa.networks.recurrent import Recurrence, last_state, with_data
from lightning_vqa.sources import VQA, Babi, Table
from lightning_vqa.training.module import VQAModule
from tests.support import samples
from tests.support.tiny_models import BACKBONE, SIGLIP

CPU = torch.device("cpu")


def built(settings, source, root, image_encoder=BACKBONE, text_encoder="train"):
    data, module = VQAData(source, root, image_encoder, text_encoder), VQAModule(settings)
    module.build(data, CPU)
    prepared = module.prepared(data)
    return module.network, prepared.batcher.batch(np.arange(12), np.random.default_rng(0)), prepared


def assert_same_with_gradients(network, ours, textbook):
    torch.testing.assert_close(ours, textbook, atol=1e-4, rtol=1e-4)
    direction, parameters = torch.randn_like(ours), list(network.parameters())
    gradients = (torch.autograd.grad(out, parameters, direction, materialize_grads=True) for out in (ours, textbook))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("inputs", ["A", "A+Q", "A+I", "A+Q+I"])
@pytest.mark.parametrize("kind", [networks.Linear, networks.Bilinear, networks.MLP])
def test_the_factored_form_equals_the_concatenated_one(tables, monkeypatch, kind, inputs):
    for name, small in {"hidden._FEW_ANSWERS": 0, "hidden._UNITS_AT_ONCE": 10, "hidden._CACHE_ELEMENTS": 500}.items():
        monkeypatch.setattr(f"lightning_vqa.networks.{name}", small)  # So that the work is cut into pieces.
    settings = kind(inputs, **({"hidden": 32, "dropout": 0} if kind is networks.MLP else {}))
    network, batch, _ = built(settings, Table(), tables)
    answer = INPUT_SCALE * batch.answer.vectors[batch.answer.index]
    context = [batch.image.pooled[batch.image.index]] if "I" in inputs else []
    context += [batch.question.vectors[batch.question.index]] if "Q" in inputs else []
    context = [INPUT_SCALE * part[:, None].expand(-1, 3, -1) for part in context]
    weights = list(network.context.weights)
    if kind is networks.Bilinear:
        left = torch.cat(context, -1) @ torch.cat(weights, 1).T if context else network.context.bias
        textbook = (left * answer).sum(-1) + network.bias
    else:
        first = F.linear(
            torch.cat([*context, answer], -1), torch.cat([*weights, network.answer.weight], 1), network.context.bias
        )
        textbook = (network.output(first.relu()) if kind is networks.MLP else first).squeeze(-1)
    assert_same_with_gradients(network, network(batch).logits, textbook)
    with torch.no_grad():
        torch.testing.assert_close(network.eval()(batch).logits, textbook, atol=1e-4, rtol=1e-4)


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    masked = Dropout(0.25)(torch.ones(64, 4096))
    assert (masked == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert masked.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("head", ["word", "whole", "decoder"])
def test_a_soft_target_equals_ten_rows(tmp_path, head):
    settings = networks.SentenceLSTM(head=head, dropout=0)
    network, batch, data = built(settings, VQA(), samples.write_vqa(tmp_path / "vqa"))
    encoding, apart = network.encode(batch), []
    for question, answers in enumerate(data.corpus.table.column("answers", np.arange(12))):
        for ids in map(data.preprocessing.answers.encode, answers):
            if head == "decoder":
                apart.append(sequence_loss(network.output, encoding[question], ids))
            else:
                apart.append(F.cross_entropy(network.output(encoding[question]), torch.tensor(ids[0])))
    assert len(apart) == 120
    assert_same_with_gradients(network, network.loss(batch), torch.stack(apart).mean())


def sequence_loss(decoder, encoding, ids):
    """One answer, one word at a time."""
    hidden = cell = torch.zeros(1, decoder.shortcut.out_features)
    loss = 0
    for previous, word in itertools.pairwise([END, *ids]):
        gates = decoder.word_gates(decoder.embedding.weight[previous]) + decoder.encoding_gates(encoding)
        hidden, cell = decoder.recurrence.step(gates, hidden, cell)
        loss = loss + F.cross_entropy(decoder.output(hidden + decoder.shortcut(encoding)), torch.tensor([word]))
    return loss


@pytest.mark.parametrize("seed", range(5))
def test_answers_that_share_their_first_words_keep_their_own_losses(seed):
    torch.manual_seed(seed)
    decoder, encodings = heads.Decoder(8, 3, beams=1), torch.randn(4, 8)
    answers = [torch.cat([torch.randint(1, 3, [n]), torch.tensor([END])]) for n in torch.randint(1, 5, [20])]
    questions, weights = torch.randint(3, [20]), torch.rand(20)  # The last question has no answer.
    ours = decoder.loss(encodings, Targets(questions, nn.utils.rnn.pad_sequence(answers, True, -1), weights))
    apart = [sequence_loss(decoder, encodings[q], ids.tolist()) for q, ids in zip(questions, answers, strict=True)]
    assert_same_with_gradients(decoder, ours, torch.stack(apart) @ weights)


def test_a_batch_with_no_answer_to_learn_still_reaches_every_parameter():
    decoder, none = heads.Decoder(8, 3, beams=1), torch.empty(0, dtype=torch.long)
    (loss := decoder.loss(torch.randn(4, 8), Targets(none, none[:, None], none.float()))).backward()
    assert loss == 0
    assert all(parameter.grad is not None for parameter in decoder.parameters())  # Or DDP would hang.


def reference_lstm(recurrence, inputs, weight, bias):
    lstm = nn.LSTM(weight.shape[1], recurrence.feedback.in_features)
    parameters = {"weight_ih_l0": weight, "bias_ih_l0": bias, "weight_hh_l0": recurrence.feedback.weight}
    return torch.func.functional_call(lstm, parameters | {"bias_hh_l0": torch.zeros_like(bias)}, (inputs,))


def test_the_recurrence_is_an_lstm():
    torch.manual_seed(0)
    layers = nn.ModuleList([Recurrence(5), nn.Linear(3, 20)])
    packed = nn.utils.rnn.pack_sequence([torch.randn(length, 3) for length in (2, 5, 1, 5, 3)], enforce_sorted=False)
    last, states = layers[0](with_data(packed, layers[1](packed.data)))
    expected_states, (expected_last, _) = reference_lstm(layers[0], packed, layers[1].weight, layers[1].bias)
    assert_same_with_gradients(layers, torch.cat([last, states]), torch.cat([expected_last[0], expected_states.data]))


@pytest.mark.parametrize("texts", [5, 100])
def test_padding_never_reaches_a_last_state(texts):
    torch.manual_seed(0)
    lstm, sequences = nn.LSTM(3, 5), [torch.randn(length, 3) for length in torch.randint(1, 9, [texts])]
    packed = nn.utils.rnn.pack_sequence(sequences, enforce_sorted=False)
    assert_same_with_gradients(lstm, last_state(lstm, packed), lstm(packed)[1][0][0])


@pytest.mark.parametrize("batch_norm", [False, True])
def test_an_image_projected_once_equals_one_joined_to_every_word(tables, batch_norm):
    network, batch, _ = built(networks.JoinedLSTM(dropout=0, batch_norm=batch_norm), Table(), tables)
    texts = nn.utils.rnn.unpack_sequence(batch.question.words)
    joined = [
        torch.cat([network.words(texts[text]), INPUT_SCALE * batch.image.pooled[image].expand(len(texts[text]), -1)], 1)
        for text, image in zip(batch.question.index, batch.image.index, strict=True)
    ]
    packed = nn.utils.rnn.pack_sequence(joined, enforce_sorted=False)
    if batch_norm:
        affine = (
            torch.cat([getattr(network.word_norm, n), getattr(network.image_norm, n)]) for n in ("weight", "bias")
        )
        packed = with_data(packed, F.batch_norm(packed.data, None, None, *affine, training=True))
    weight = torch.cat([network.word_gates.weight, network.image_gates.weight], 1)
    _, (last, _) = reference_lstm(network.recurrence, packed, weight, network.word_gates.bias)
    assert_same_with_gradients(network, network.encode(batch), last[0])


@pytest.mark.parametrize("beams", [1, 4])
def test_beam_search_reports_true_probabilities_and_finds_the_likeliest(beams):
    torch.manual_seed(0)
    decoder, encodings = heads.Decoder(8, 5, beams), 3 * torch.randn(6, 8)
    decoder.output.bias.data[END] = 1
    ranking = decoder.rank(encodings)
    for encoding, logits, written in zip(encodings, ranking.logits, ranking.written, strict=True):
        # A beam that reaches the length limit has no end mark.
        found = [words[: words.index(END) + 1] if END in words else words for words in written.tolist()]
        torch.testing.assert_close(logits, torch.stack([-sequence_loss(decoder, encoding, ids) for ids in found]))
        every = [[*ids, END] for length in (1, 2) for ids in itertools.product(range(1, 5), repeat=length)]
        assert beams == 1 or found[0] == min(every, key=lambda ids: sequence_loss(decoder, encoding, ids))


def test_presence_favours_an_answer_that_matches_one_patch(tables):
    settings = networks.GroundedAnswerer(presence=True, members=1)
    network, batch, _ = built(settings, Table(), tables, f"{SIGLIP},grid=2", SIGLIP)

    def gain_from_presence():
        logits = []
        for network.has_presence in (True, False):
            logits.append(network.eval()(batch).logits)
        return logits[0] - logits[1]

    network.candidates.copy_(torch.eye(*network.candidates.shape))
    for answer, embedding in enumerate(network.candidates):
        batch.image.grid = (network.patch_mean + torch.eye(len(embedding))[-1]).repeat(*batch.image.grid.shape[:2], 1)
        batch.image.grid[:, 2] = network.patch_mean + embedding
        assert (gain_from_presence().argmax(1) == answer).all()


def test_answers_that_embed_alike_can_still_be_told_apart(tables):
    settings = networks.GroundedAnswerer(answer_weights=False, members=1)
    network, batch, prepared = built(settings, Table(), tables, f"{SIGLIP},grid=2", SIGLIP)
    training, answers = prepared.priming()
    answers.vectors = torch.eye(*answers.vectors.shape)[[0, 0, 2, 3]]
    network.prime(training, answers)
    network.loss(batch).backward()
    assert network.ensemble[0].output.weight.grad.any(1).tolist() == [True, True, False, False]


VARIANTS = [(name, {}) for name, kind in networks.BUILT_IN.items() if not kind.pretrained] + [
    ("MLP", {"reader": "lstm-mean"}),
    ("JoinedLSTM", {"batch_norm": True, "head": "decoder"}),
    ("DeepLSTM", {"head": "decoder"}),
    ("GroundedAnswerer", {"presence": True, "answer_weights": False}),
]


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", torch.bfloat16),
        *(pytest.param("cuda", d, marks=pytest.mark.gpu) for d in (torch.bfloat16, torch.float16)),
    ],
)
@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_every_network_works_under_autocast(tmp_path, tables, name, settings, device, dtype):
    kind = networks.BUILT_IN[name](**settings)
    if kind.reads.story:
        network, batch, _ = built(kind, Babi(), samples.write_babi(tmp_path))
    else:
        network, batch, _ = built(kind, Table(), tables, *([f"{SIGLIP},grid=2", SIGLIP] if kind.reads.patches else []))
    network, batch = network.to(device), batch.to(torch.device(device))
    with torch.no_grad():
        exact = network.eval()(batch).logits
    with torch.autocast(device, dtype):
        if kind.learns:
            (loss := network.train().loss(batch)).backward()
            assert loss.dtype == torch.float32
            assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
        with torch.no_grad():
            logits = network.eval()(batch).logits
    assert logits.dtype == torch.float32
    assert logits.isfinite().all()
    if settings.get("head") != "decoder":
        torch.testing.assert_close(logits, exact, atol=0.3, rtol=0.05)
