"""What a context must find in spite of aliases, stop words, common terms and long texts."""

import numpy as np
import pytest

import lemmalog
from lemmalog import UsageError


@pytest.fixture
def mem():
    with lemmalog.open(clock="2025-01-01") as mem:
        yield mem


@pytest.mark.parametrize("observed", [True, False])
def test_an_alias_reaches_facts_episodes_and_speakers(mem, observed):
    mem.observe("Robert --works_at--> Acme")
    about, by = mem.remember("Robert broke his leg skiing."), mem.remember("It hurts.", speaker="Robert")
    assert mem.context("What happened to Bob?").text == ""
    if observed:
        mem.observe("Bob --alias_of--> Robert")
    else:
        mem.apply([("alias", ("Bob", "Robert"), 1)])
    context = mem.context("What happened to Bob?")
    assert {about, by} <= set(context.episodes)
    assert [fact.line for fact in context.facts] == [
        "Bob --alias_of--> Robert" if observed else "alias(Bob, Robert)",
        "Robert --works_at--> Acme",
    ]
    mem.retract("Bob --alias_of--> Robert")
    assert about not in mem.context("What happened to Bob?").episodes


@pytest.mark.parametrize(
    ("name", "text", "question"),
    [
        *(("Will", "Will is moving to Oslo", each) for each in ("Where is Will?", "Tell me about Will.", "Will")),
        *(("Will", "That was Will's idea", each) for each in ("tell me about will", "is will here", "WHERE IS WILL")),
        *(("Don", "Don broke the build", each) for each in ("who is don", "Don?", "What did Don do?")),
        ("IT", "IT replaced my laptop", "Who runs IT?"),
        ("The Who", "We saw The Who live", "Any news of The Who?"),
    ],
)
def test_a_name_may_be_a_stop_word(mem, name, text, question):
    mem.remember("Will you come? Don't worry, it will be fine. It is what it is. Who knows. WHERE IS THE KEY")
    episodes = [mem.remember(text), mem.remember("Hello.", speaker=name), mem.observe([(name, "likes", "tea")]).episode]
    context = mem.context(question)
    assert (sorted(context.episodes), [fact.row[0] for fact in context.facts]) == (episodes, [name])
    assert mem.context("Will it rain? I don't think so, Ann will say.").text == ""


def test_a_fact_of_a_hub_is_found_behind_many_later_ones(mem):
    mem.observe("Alice --works_at--> Acme", 1000)
    mem.observe([(f"p{number}", "works_at", "Beta") for number in range(1000)], 1500)
    mem.observe([("Alice", "visited", f"site_{number}") for number in range(16_000)], 2000)
    assert mem.context("Where does Alice work?").facts[0].row == ("Alice", "works_at", "Acme")


def test_a_common_term_counts_for_an_old_episode_that_a_rare_one_finds(mem, monkeypatch):
    monkeypatch.setattr("lemmalog.recall.corpus._POSTINGS", 400)
    monkeypatch.setattr("lemmalog.recall.corpus._LEAST_POSTINGS", 10)
    wanted = mem.remember("kayak alice")
    for text in ["kayak"] * 150 + ["alice"] * 300 + ["other"] * 1000:
        mem.remember(text)
    assert wanted in mem.context("alice kayak", 30).episodes


@pytest.mark.parametrize("counter", [None, lambda text: len(text.split())])
@pytest.mark.parametrize("budget", [40, 100, 1000])
@pytest.mark.parametrize(
    "text",
    [
        "lorem " * 40 + "the wifi password is hunter2 " + "ipsum " * 2000,
        "The wifi is slow. " * 600 + "It is hunter2. That is the wifi password.",
        "The wifi password is hunter2.\n" + "lorem\n" * 2000,
        "港口" * 3000 + "wifi password hunter2" + "拖船" * 3000 + " a" * 2000,
    ],
    ids=["inside", "last", "first", "unspaced"],
)
def test_an_excerpt_is_around_the_match_and_takes_the_room_that_is_left(any_memory, text, budget, counter):
    any_memory.remember(text)
    context = any_memory.context("wifi password", budget, counter=counter)
    assert ("wifi password" in context.text, "hunter2" in context.text, context.episodes) == (True, True, [])
    assert context.tokens <= budget
    assert context.tokens >= 0.9 * budget - 15 or (counter and not text.isascii())


def test_a_match_is_found_wherever_it_stands(mem):
    for offset in range(60, 110):
        mem.remember("ab " * offset + f"left{offset} right{offset} " + f"{'ab ' * 90}left{offset} " * 2)
        assert f"left{offset} right{offset}" in mem.context(f"left{offset} right{offset}", 30).text


def test_long_texts_share_the_room(mem):
    for name in ("first", "second", "third"):
        mem.remember("lorem " * 900 + f"the {name} tugboat " + "ipsum " * 900)
    excerpts = mem.context("tugboat", 600).text.splitlines()[2:]
    assert [("tugboat" in each, len(each) > 300) for each in excerpts] == [(True, True)] * 3


@pytest.mark.parametrize(
    "answer", [["a"], None, float("nan"), float("inf"), -1, "3", True, 10**400], ids=lambda each: str(each)[:5]
)
def test_a_counter_must_give_a_number_of_tokens(mem, answer):
    mem.remember("tugboat")
    with pytest.raises(UsageError, match="`counter` returned"):
        mem.context("tugboat", counter=lambda text: answer)


def test_a_counter_must_be_a_function_that_works(mem):
    mem.remember("tugboat")
    for counter in (5, 0, int):
        with pytest.raises(UsageError, match="`counter`"):
            mem.context("tugboat", counter=counter)


def test_numpy_integers_are_integers(any_memory):
    epoch = any_memory.observe("Al --likes--> tea").epoch
    any_memory.observe("Al --likes--> rum")
    context = any_memory.context("", np.int32(100), since=np.int64(epoch), counter=lambda text: np.int64(len(text)))
    assert context.text == f"== new since epoch {epoch} ==\nnew: Al --likes--> rum"
