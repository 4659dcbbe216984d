"""Coverage-guided fuzzing: `python tests/fuzz/fuzz.py wire|rules [libFuzzer options]`. Needs atheris.

Any input must end in a result or a `lemmalog.Error`, and the worker must never answer with an internal failure.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
import msgpack

with atheris.instrument_imports(include=["lemmalog", "lark"]):
    import lemmalog
    import lemmalog.client.embedded
    from lemmalog import logs
    from lemmalog.protocol import codec, messages
    from lemmalog.workers.marker import Marker
    from lemmalog.workers.service import Service

LIMITS = lemmalog.Limits(memory=50_000_000, steps=200_000, query_steps=200_000, recursion_steps=20_000)
PROGRAMS = [
    'p(1, a). p(2.5, "b\\n"). l: q(X, Y + 1) :- p(X, _), p(Y, Z), not r(Z), X =< Y * 2 // 3 mod 4. % note',
    "p(1, 2). t(X, Y) :- p(X, Y). t(X, Z) :- t(X, Y), t(Y, Z). s(X, count(Y), avg(Y) / 2, min(Y)) :- t(X, Y).",
    ':- p(X, X), now(T), T > time("2024-01-01"). n(0). n(Y) :- n(X), 2 * Y - 1 == X, X != 9, !p(X + 1, _).',
    "p(X, Y), X < Y, !q(_)",
    "e(1, 2). s(latest(V), since(T, V), until(0)) :- e(T, V), now(N), N - T > 1, believed(_, _, _, T).",
    '- "Zo\u00eb" --Works At[0.5]--> 007\nb --alias_of--> a',
]
REQUESTS = [
    ("install", {"text": PROGRAMS[1], "ticket": [bytes(16), 1, 1]}),
    ("apply", {"changes": [["p", [1, "a"], 1, 0.5]], "agent": "a", "unless": "p(X, _)", "bind": {"X": 7}}),
    ("load", {"relation": "p", "rows": [[1, 2.5]], "source": "s", "confidence": 1}),
    ("stage", {"chunk": msgpack.packb([[1, 2]]), "width": 0}),
    ("bundle", {"bodies": [msgpack.packb({"changes": [["p", [1], 1]], "agent": "a"})] * 2}),
    ("query", {"goal": "p(X, Y)", "bind": {"X": 1}}),
    ("subscribe", {"goals": ["p(X, _)"], "since": 1}),
    ("poll", {"subscription": "s", "page": 0, "wait": 0}),
    ("uninstall", {"batch": "b1"}),
    ("observe", {"agent": "a", "facts": ["a --r[0.5]--> b", ["a", "r", 1]], "ts": 5}),
    ("resolve", {"agent": "a", "slot": ["a", "r"], "keep": [1], "wrong": True}),
    ("why", {"fact": "current(a, r, X)", "bind": {"X": 1}, "valid_at": 6}),
    ("why_not", {"fact": ["p", [1, 2]], "known_at": "2024-01-01"}),
    ("what_if", {"agent": "a", "facts": [["p", [1], 1]], "goal": "p(X)", "retract": "a --r--> b", "rules": "p(2)."}),
    ("forget", {"entity": "a"}),
]


def rules(data):
    text = data.decode(errors="surrogateescape")
    with lemmalog.open(limits=LIMITS) as mem:
        for call in (mem.install, mem.query, mem.subscribe, mem.observe, mem.why_not, mem.retract, mem.forget):
            with suppress(lemmalog.Error):
                call(text)


def wire(data):
    """The first byte is the length of the header, and the rest is the body."""

    def check(serial, header, body):
        assert type(codec.decode_reply(header, body)[1]) is not lemmalog.Error

    header, body = data[1 : 1 + data[0]] if data else b"", data[1 + data[0] :] if data else b""
    with suppress(lemmalog.Error):
        codec.decode_reply(header, body)
    try:
        request = codec.decode_header(header)
        messages.check_operation(request.operation)
    except lemmalog.Error:
        return
    service = Service(None, LIMITS, Marker(-1), check)
    service.handle(bytes(8), *codec.encode_request(codec.Header(1, "s", "open"), {}))
    for _ in range(2):
        service.handle(bytes(8), header, body)
    service.close()


def seeds(target):
    if target is rules:
        return [program.encode() for program in PROGRAMS]
    frames = (codec.encode_request(codec.Header(1, "s", operation), body) for operation, body in REQUESTS)
    return [bytes([len(header)]) + header + body for header, body in frames]


def main():
    target = {"wire": wire, "rules": rules}[sys.argv[1]]
    logs.log.configure("error")
    corpus = Path(tempfile.mkdtemp(prefix="lemmalog-corpus-"))
    for number, seed in enumerate(seeds(target)):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", "-max_len=2048", *sys.argv[2:]], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
