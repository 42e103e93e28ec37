import gzip
import json
import sys

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.encoders import words
from lightning_vqa.encoders.vector_files import read_vectors
from lightning_vqa.errors import UserError
from tests.support import samples


@pytest.fixture
def vectors(tmp_path):
    return words.pretrained_vectors(str(samples.write_vectors(tmp_path / "v.bin")), [])


def test_numbers_and_unknown_words_never_share_a_vector(vectors):
    table = vectors.embed(["10", "25", "zyx", "wvu", "dog's", "dog"])
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    assert (table @ table.T - np.eye(6)).max() < 0.95
    assert np.array_equal(vectors.embed(["zyx"])[0], vectors.embed(["10", "zyx"])[1])


def test_other_cases_and_spellings_are_found(vectors):
    assert np.array_equal(vectors.embed(["a", "grey"]), vectors.embed(["A", "gray"]))


def test_text_glove_and_compressed_files_agree(tmp_path, vectors):
    text = samples.write_vectors(tmp_path / "v.txt").read_text()
    (tmp_path / "glove.txt").write_text(text.partition("\n")[2])
    (tmp_path / "v.bin.gz").write_bytes(gzip.compress((tmp_path / "v.bin").read_bytes()))
    for name in ("v.txt", "glove.txt", "v.bin.gz"):
        assert np.array_equal(words.pretrained_vectors(name, []).vectors, vectors.vectors)


@pytest.mark.parametrize("name", ["v.bin", "v.txt"])
def test_pruning_keeps_the_most_common_words_and_the_datas(tmp_path, monkeypatch, name):
    monkeypatch.setattr(words, "COMMON_WORDS", 2)
    pruned = words.pretrained_vectors(str(samples.write_vectors(tmp_path / name)), ["grey", "10"])
    assert pruned.words == ["what", "color", "##", "gray"]


def test_google_news_comes_from_the_hub_by_name(tmp_path, server, monkeypatch, vectors):
    with pytest.raises(UserError, match="text_encoder=FILE"):
        words.check_available("google-news")
    (tmp_path / "repo").mkdir()
    keyed = KeyedVectors.load_word2vec_format("v.bin", binary=True)
    keyed.save("repo/word2vec-google-news-300.model", separately=["vectors"])
    monkeypatch.setattr(words, "_GOOGLE_NEWS_COMMIT", server.publish("fse/word2vec-google-news-300", tmp_path / "repo"))
    assert np.array_equal(words.pretrained_vectors("google-news", []).vectors, vectors.vectors)


@pytest.mark.parametrize("kept", [0, 200, -2000])
@pytest.mark.parametrize("suffix", [".bin", ".txt"])
def test_a_cut_off_file_is_refused(tmp_path, suffix, kept):
    (tmp_path / f"cut{suffix}").write_bytes(samples.write_vectors(tmp_path / f"v{suffix}").read_bytes()[:kept])
    with pytest.raises(UserError, match=rf"cut\{suffix}"):
        words.pretrained_vectors(f"cut{suffix}", [])


@given(
    names=st.lists(st.sampled_from(["red", "10", "café", ". . .", '"', "#"]), min_size=1, unique=True),
    header=st.booleans(),
    mark=st.sampled_from(["", "\ufeff"]),
    ending=st.sampled_from(["\n", "\r\n", " \n", "\n\n"]),
)
def test_text_vectors_read_the_same_however_they_were_saved(tmp_path_factory, names, header, mark, ending):
    names = ["the", *names]
    table = np.arange(3 * len(names)).reshape(-1, 3) / -4
    lines = [f" {len(names)}  3"] * header
    lines += [" ".join([n, *map(str, row)]) for n, row in zip(names, table, strict=True)]
    path = tmp_path_factory.getbasetemp() / "saved.txt"
    path.write_bytes((mark + ending.join(lines) + ending).encode())
    found, vectors = read_vectors(path, lambda *_: True)
    assert (found, vectors.tolist()) == (names, table.tolist())


SENTENCES = [
    f"what is the {thing} {verb}".split()
    for thing in ("giraffe", "elephant", "bicycle", "surfer", "café")
    for verb in ("eating", "holding", "wearing")
]


def nearest(vectors, word):
    known = vectors.embed(vectors.words)
    return vectors.words[(known @ vectors.embed([word])[0] / np.linalg.norm(known, axis=1)).argmax()]


def test_trained_fasttext_reads_misspelt_words_after_saving_and_without_gensim(monkeypatch):
    trained = words.trained_vectors(SENTENCES, "fasttext")
    values, arrays = trained.export()
    for name in [name for name in sys.modules if name.startswith("gensim")]:
        monkeypatch.setitem(sys.modules, name, None)
    restored = words.restore_vectors(json.loads(json.dumps(values)), arrays)
    misspelt = {"girafe": "giraffe", "elefant": "elephant", "bicycles": "bicycle", "holdng": "holding"}
    assert {word: nearest(restored, word) for word in misspelt} == misspelt
    assert np.array_equal(restored.embed([*misspelt, "what", "qq"]), trained.embed([*misspelt, "what", "qq"]))
    assert not np.array_equal(*restored.embed(["giraffe1", "giraffe2"]))


def test_a_facebook_model_gives_gensims_vectors(tmp_path):
    model = FastText(SENTENCES, vector_size=64, min_count=1, bucket=5000, min_n=3, max_n=4, workers=1)
    save_facebook_model(model, str(tmp_path / "cc.bin"))
    vectors = words.pretrained_vectors("cc.bin", [])
    np.testing.assert_allclose(vectors.embed(["café"])[0], model.wv["café"], atol=1e-4)
    del model.wv.key_to_index["café"]  # So that gensim too must compose it.
    np.testing.assert_allclose(vectors.ngrams.compose("café"), model.wv["café"], atol=1e-4)
    assert nearest(vectors, "girafe") == "giraffe"
    (tmp_path / "cut.bin").write_bytes((tmp_path / "cc.bin").read_bytes()[:9000])
    with pytest.raises(UserError, match=r"cut\.bin is cut off"):
        words.pretrained_vectors("cut.bin", [])
