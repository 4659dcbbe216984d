"""Ranking by meaning, with the real model, which is downloaded once."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import lemmalog
from lemmalog import DataError, ModelError, UsageError

MODEL = lemmalog.OnnxEmbedder()


class Counting:
    name = MODEL.name

    def __init__(self):
        self.texts = []

    def embed(self, texts):
        self.texts += texts
        return MODEL.embed(texts)


def test_meaning_finds_what_words_miss(daemon):
    with daemon.connect(bare=False, embedder=MODEL.name) as mem, daemon.connect(mem._calls._space) as plain:
        texts = ["The invoice is overdue.", "I practise the violin every evening.", "Our puppy chewed the sofa."]
        episodes = [plain.remember(text) for text in texts]
        plain.observe([("Bo", "tag", "dog"), ("Cy", "tag", "taxes")])
        assert plain.context("Which musical instrument?").episodes == []
        assert mem.context("Which musical instrument?", 25).episodes == [episodes[1]]
        assert mem.context("puppy").facts[0].row == ("Bo", "tag", "dog")


def test_vectors_are_stored_once_and_erased_with_their_text(tmp_path):
    with lemmalog.open(tmp_path, embedder=(first := Counting())) as mem:
        mem.remember("Xanthippe keeps bees.")
        mem.remember("Xanthippe keeps bees.")
        mem.observe([("Xanthippe", "keeps", "bees")])
        assert (mem.embed(), mem.embed(), len(first.texts)) == (4, 0, 4)
    with lemmalog.open(tmp_path, embedder=(second := Counting())) as mem:
        assert (len(mem.context("honey").episodes), second.texts) == (3, ["honey"])
        mem.forget("Xanthippe")
        assert mem.count("_vector(_, Text, _)") == 0
        assert [path for path in tmp_path.iterdir() if b"Xanthippe" in path.read_bytes()] == []
        assert mem.context("honey").episodes == ["ep1", "ep2"]


def test_mentions_diffuse_along_the_facts():
    mem = lemmalog.open(embedder=MODEL)
    mem.observe(
        "violin --made_by[1]--> Amati\nAmati --lived_in[0.5]--> Cremona\nCremona --in--> Italy\ntaxes --due--> April"
    )
    mem.install(lemmalog.near_rules(), lazy=True)
    assert list(close := mem.mention("chat", "a string instrument")) == ["violin"]
    near = mem.query("near(chat, Entity, Depth)")
    confidences = dict(zip(near, near.confidences, strict=True))
    assert set(confidences) == {("violin", 1), ("Amati", 2), ("Cremona", 3), ("violin", 3)}
    assert confidences["Cremona", 3] == pytest.approx(close["violin"] / 2)
    mem.mention("chat", "income tax", least=0.5)
    assert mem.query("mentions(chat, Entity)") == [("taxes",)]


def test_aliases_are_suggested_until_they_are_made():
    mem = lemmalog.open(embedder=MODEL)
    mem.observe([(name, "tag", 1) for name in ("New York", "New York City", "Tokyo", "server 1", "server 2")])
    [suggestion] = mem.suggest_aliases()
    assert (suggestion.name, suggestion.known) == ("New York", "New York City")
    mem.observe([(suggestion.name, "alias_of", suggestion.known)])
    assert mem.suggest_aliases() == []


@pytest.mark.parametrize(
    ("vectors", "error"),
    [
        (lambda n: 1 / 0, ModelError),
        (lambda n: [], ModelError),
        (lambda n: [[float("nan")]] * n, DataError),
        (lambda n: [[1, 2, 3]] * n, DataError),
    ],
)
def test_an_embedder_that_misbehaves_spoils_nothing(vectors, error):
    class Embedder:
        name, make = "mine", staticmethod(lambda n: [[1, 0]] * n)

        def embed(self, texts):
            return self.make(len(texts))

    mem = lemmalog.open(embedder=(embedder := Embedder()))
    mem.remember("one")
    mem.embed()
    mem.remember("two")
    embedder.make = vectors
    with pytest.raises(error):
        mem.context("one")
    del embedder.make
    assert mem.context("one").episodes == ["ep1", "ep2"]


def test_without_an_embedder_no_model_is_touched():
    with pytest.raises(UsageError, match="no embedder"):
        lemmalog.open().similar("a")
    script = "import sys, lemmalog; m = lemmalog.open(); m.remember('a b'); m.context('b'); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert {"huggingface_hub", "onnxruntime", "openai"}.isdisjoint(modules)


@pytest.mark.parametrize("most", [None, 1.5, "3", 0, True, 10**30])
def test_most_is_a_positive_integer(most):
    with pytest.raises(UsageError, match="`most`"):
        lemmalog.open(embedder=MODEL).similar("tea", most=most)


def test_a_model_may_be_given_as_the_path_of_its_folder(tmp_path):
    MODEL.embed(["so that it is downloaded"])
    mem = lemmalog.open(embedder=Path(hf_hub_download(MODEL.name, "tokenizer.json")).parent)
    mem.observe("violin --tag--> 1")
    assert list(mem.similar("a string instrument", np.float32(0.3), np.int64(1))) == ["violin"]
    with pytest.raises(UsageError, match="no folder"):
        lemmalog.open(embedder=tmp_path / "missing")
