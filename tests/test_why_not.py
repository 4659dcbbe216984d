"""`why_not` tells what became of an observed triple."""

import pytest

import lemmalog

ACME = "Al --works_at--> Acme"


@pytest.fixture
def mem():
    with lemmalog.open(clock="2024-06-01") as mem:
        yield mem


def test_never_observed(any_memory):
    any_memory.end(ACME)
    any_memory.observe("Al --works_at--> Gigant")
    assert str(any_memory.why_not(ACME)) == 'current("Al", "works_at", "Acme") does not hold: never observed'
    assert any_memory.why_not("Al --works_at--> Gigant").reason is None


def test_each_turn_of_a_timeline(mem):
    mem.observe(ACME, "2020-01-01")
    mem.observe("Al --works_at--> Gigant", "2021-01-01")
    mem.observe(ACME, "2022-01-01")
    mem.end(ACME, "2023-01-01")
    mem.observe("Al --works_at--> Gigant", "2023-02-01")
    assert [mem.why_not(ACME, valid_at=time).reason for time in ("2019-01-01", "2021-06-01", None)] == [
        "starts at 2020-01-01T00:00:00Z",
        "superseded by Gigant at 2021-01-01T00:00:00Z, and starts at 2022-01-01T00:00:00Z",
        "ended at 2023-01-01T00:00:00Z",
    ]


def test_a_retraction_counts_once_it_is_known(mem):
    mem.observe(ACME, "2030-01-01")
    mem.set_clock("2024-07-01")
    mem.retract(ACME)
    assert [mem.why_not(ACME, known_at=time).reason for time in ("2024-01-01", "2024-06-15", None)] == [
        "never observed",
        "starts at 2030-01-01T00:00:00Z",
        "retracted at 2024-07-01T00:00:00Z",
    ]


def test_a_triple_that_was_stopped_within_its_second(mem):
    mem.observe(f"{ACME}\nAl --works_at--> Gigant\nAl --tag--> a\nAl --tag--> b")
    mem.end("Al --tag--> a")
    assert mem.why_not(ACME).reason == "superseded by Gigant at 2024-06-01T00:00:00Z"
    assert mem.why_not("Al --tag--> a").reason == "ended at 2024-06-01T00:00:00Z"


def test_a_bare_space_has_no_timeline():
    with lemmalog.open(bare=True) as mem:
        assert str(mem.why_not(ACME)).splitlines()[0].endswith("it has no rules")
