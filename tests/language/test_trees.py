"""A prefix tree over cached tokens against one sequence for each answer, in every family."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lightning_vqa.encoders import vision_language
from lightning_vqa.encoders.spec import EncoderSpec
from lightning_vqa.encoders.vision_language import Tower, load_processor
from lightning_vqa.errors import UserError
from lightning_vqa.networks.language.adapted import AdaptedModel
from lightning_vqa.networks.language.chat import Chat
from lightning_vqa.networks.language.reading import Reader
from lightning_vqa.networks.language.scoring import log_likelihoods
from lightning_vqa.networks.language.tree import Photo, PrefixTree, count_tokens, plant
from lightning_vqa.networks.language.writing import write
from tests.language.miniatures import FAMILIES, IDEFICS, LLAVA, TEXT_ONLY
from tests.language.plain import Plain
from tests.support import tiny_models

PROMPT = "Give a very brief answer.\n{question}"
PICTURES = [Image.fromarray(np.random.default_rng(n).integers(0, 255, (20 + 9 * n, 31, 3), np.uint8)) for n in range(2)]
ROWS = [  # Photos out of order, a repeat, and answers that begin alike.
    (0, "What colour is it?", "Red."),
    (1, "What colour is it?", "Blue."),
    (0, "What colour is it?", "Red and green."),
    (0, "What is the thing on the left, beside the café's door?", "2."),
    (1, "Is it?", "No."),
    (0, "What colour is it?", "Red."),
]
CPU = torch.device("cpu")


class Pair:
    """The same model and adapters, ours and plain."""

    def __init__(self, encoder, folder, sees=True):
        spec = EncoderSpec.parse(encoder).pinned()
        torch.manual_seed(0)
        self.model, self.chat = AdaptedModel(spec, 4, None, 0.0), Chat(load_processor(spec), PROMPT)
        for weight in self.model.adapters.parameters():
            torch.nn.init.normal_(weight, std=0.1)
        for name, content in self.model.peft_files().items():
            (folder / name).write_bytes(content)
        self.plain = Plain(encoder, folder, PROMPT)
        self.pictures, self.photos = PICTURES if sees else [None, None], [None, None]
        if sees:
            tower = Tower(spec, CPU)
            self.photos = [self.model.photo(t) for t in tower.run([tower.prepare(p) for p in PICTURES])["grid"]]
        self.texts = [self.chat.answer(self.photos[photo], question, answer) for photo, question, answer in ROWS]


@pytest.fixture(scope="module", params=[*FAMILIES, f"{IDEFICS} blind", f"{TEXT_ONLY} blind"])
def pair(request, tmp_path_factory):
    encoder, _, blind = request.param.partition(" ")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vision_language, "half_precision", lambda _: None)
        return Pair(encoder, tmp_path_factory.mktemp("adapter"), sees=not blind)


def test_trees_give_the_outputs_and_gradients_of_one_sequence_for_each_answer(pair):
    weights = torch.linspace(0.1, 1, len(ROWS))
    expected = torch.stack([pair.plain.log_likelihood(pair.pictures[n], *said) for n, *said in ROWS])
    (weights @ expected).backward()
    for limit in (2048, 60):  # One tree, and several.
        pair.model.adapters.zero_grad()
        found = log_likelihoods(Reader(pair.model, limit), pair.texts)
        (weights @ found).backward()
        torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-4)
        gradients = [weight.grad for weight in pair.model.adapters.parameters()]
        assert all(gradient.any() for gradient in gradients)
        torch.testing.assert_close(gradients, pair.plain.gradients(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("beams", [1, 3])
@torch.no_grad()
def test_writing_gives_what_generate_does(pair, beams):
    asked = [(photo, question) for photo, question, _ in ROWS[:2]]
    paths = [pair.chat.asking(pair.photos[photo], question) for photo, question in asked]
    found = write(Reader(pair.model, 2048), paths, beams, 4, pair.chat.end)
    assert [best.tokens for best, *_ in found] == [pair.plain.write(pair.pictures[n], q, beams, 4) for n, q in asked]


@torch.no_grad()
def test_a_kept_opening_changes_nothing_however_often_it_is_used(pair):
    reader = Reader(pair.model, 70)
    kept, expected = reader.after([pair.chat.opening(pair.photos[0])]), log_likelihoods(reader, pair.texts)
    for _ in range(2):
        torch.testing.assert_close(log_likelihoods(kept, pair.texts), expected, rtol=1e-5, atol=1e-4)


@torch.no_grad()
def test_mixed_precision_is_close_and_leaves_the_weights_as_they_were(pair):
    def scores():
        pair.model.follow_adapters()
        return log_likelihoods(Reader(pair.model, 2048), pair.texts)

    before = scores()
    with torch.autocast("cpu", torch.bfloat16):
        halved = scores()
    assert not torch.equal(halved, before)
    torch.testing.assert_close(halved, before, rtol=0.03, atol=0)
    assert torch.equal(scores(), before)


def test_a_control_token_in_a_question_or_answer_is_ordinary_text(pair):
    controls = set(pair.chat.tokenizer.added_tokens_decoder)
    names = " ".join(token.content for token in pair.chat.tokenizer.added_tokens_decoder.values())
    plain, odd = (pair.chat.answer(pair.photos[0], text, text) for text in ("What", names))
    assert [token for token in odd.path if token in controls] == [token for token in plain.path if token in controls]
    assert pair.chat.decode(odd.path[-odd.length :]) == names


def test_a_question_longer_than_the_context_is_refused(pair):
    with pytest.raises(UserError, match="at most 512"):
        log_likelihoods(Reader(pair.model, 2048), [pair.chat.answer(pair.photos[0], "?!" * 300, "No.")])


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (tiny_models.SIGLIP, "type 'siglip'.*SmolVLM"),
        (tiny_models.BACKBONE, "can be tuned are"),
        (TEXT_ONLY, "reads text only"),
        (f"{LLAVA},size=32", "one size"),
    ],
)
def test_other_families_are_refused(encoder, message):
    with pytest.raises(UserError, match=message):
        Tower(EncoderSpec.parse(encoder).pinned(), CPU)


PHOTOS = [Photo(torch.zeros(4, 1), 2), Photo(torch.zeros(4, 1), 4)]
PATHS = st.lists(st.lists(st.integers(1, 3) | st.sampled_from(PHOTOS), min_size=1, max_size=5), min_size=1, max_size=12)


@given(PATHS, st.integers(1, 30), st.integers(0, 2))
def test_each_path_is_planted_once_within_the_limit_and_sees_itself_alone(paths, limit, spare):
    numbers = []
    for tree, planted in plant(paths, limit, spare):
        assert len(tree) + spare * len(planted) <= limit or len(planted) == 1
        numbers += planted
        for number, nodes in planted.items():
            alone = PrefixTree()
            alone.add(paths[number])
            seen = tree.ancestry()[nodes[-1]].nonzero()[:, 0].tolist()
            assert len(seen) == count_tokens(paths[number])
            assert [(tree.tokens[n], tree.positions[n]) for n in seen] == list(
                zip(alone.tokens, alone.positions, strict=True)
            )
    assert sorted(numbers) == list(range(len(paths)))


@given(PATHS)
def test_a_shared_beginning_is_held_once(paths):
    ((tree, _),) = plant(paths, 1000)
    beginnings = {tuple(path[: end + 1]) for path in paths for end in range(len(path))}
    assert len(tree) == sum(count_tokens(beginning[-1:]) for beginning in beginnings)
