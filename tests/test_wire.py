"""The wire specification, spoken with nothing but ZeroMQ and msgpack; and a worker's leases, in memory."""

import itertools
import random
import re
import struct
from pathlib import Path

import msgpack
import pytest
import zmq

import lemmalog
from lemmalog.client.calls import Calls
from lemmalog.client.requests import Request
from lemmalog.protocol import codec, messages
from lemmalog.workers.marker import Marker
from lemmalog.workers.service import Service


class Wire:
    def __init__(self, socket, space):
        self.socket, self.space, self.ids = socket, space, itertools.count(1)

    def exchange(self, *frames):
        self.socket.send_multipart(frames)
        return [msgpack.unpackb(frame) for frame in self.socket.recv_multipart()]

    def __call__(self, operation, **arguments):
        number = next(self.ids)
        header, body = self.exchange(msgpack.packb([1, number, self.space, operation]), msgpack.packb(arguments))
        assert header[:2] == [1, number]
        return body if header[2] else body["type"]


@pytest.fixture
def wire(daemon, request):
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(daemon.address)
        wire = Wire(socket, request.node.name[:100])
        assert wire("open", bare=True) == {"epoch": 0, "shards": 1}
        yield wire


def test_a_client_needs_only_the_specification(wire):
    assert wire("install", text="q(X) :- p(X, _).")["id"] == "b1"
    feed = wire("subscribe", goals=["q(X)"])
    assert feed["relations"] == ["q"]
    poll = {"subscription": feed["subscription"], "wait": 0}
    assert wire("poll", page=0, **poll) == [[1, [[0, 0, [], None], [2, 0, [], None]], True]]
    assert wire("poll", page=1, **poll) == 1

    upload = wire("stage", chunk=struct.pack("<4q", 1, 2, 3, 4), width=2)
    assert wire("load", relation="p", upload=upload, rows=[], source="s", confidence=1) == {"epoch": 2, "faults": []}
    assert wire("apply", changes=[["p", [1, 2], -1], ["p", ["x", 0], 1, 0.5]], agent="a")["epoch"] == 3
    page = [[2, [[2, 0, [[1], [3]], None]], True], [3, [[1, 0, [[1]], None], [2, 0, [["x"]], [0.5]]], True]]
    assert wire("poll", page=1, **poll) == wire("poll", page=1, **poll) == page
    assert wire("poll", page=7, **poll) == "ProtocolError"
    assert wire("query", goal="p(X, Y)", bind={"Y": 4})["rows"] == [[3]]
    assert wire("release", handle=feed["subscription"]) is None
    assert wire("poll", page=2, **poll) is None


def test_the_specification_lists_every_operation():
    tables = (
        (Path(__file__).parents[1] / "protocol/SPEC.md").read_text().split("| Operation | Arguments | Result |")[1:]
    )
    cells = [row.split("|")[1] for table in tables for row in table.partition("\n\n")[0].split("\n")[2:]]
    assert sorted(re.findall(r"`(\w+)`", "".join(cells))) == sorted(messages.ARGUMENTS)


def test_the_items_of_a_dump_are_the_parts_of_a_restore(wire):
    batch, facts = [4, "q(X) :- p(X).", False], ["p", [[1], [2]], ["a", "b"], [0.5, 1]]
    upload = wire("stage", chunk=msgpack.packb([["space", "", True, False, None], ["batch", "", *batch]]))
    assert wire("import", agent="a", upload=upload, parts=[["facts", "", *facts]]) == {"epoch": 4, "faults": []}
    kind = wire("dump")
    wire("apply", changes=[["p", [3], 1]], agent="a")
    assert wire("fetch", cursor=kind.pop("cursor")) == {"rows": [batch, facts], "confidences": None, "cursor": None}
    assert kind == {"epoch": 4, "bare": True, "clock": None}


@pytest.mark.parametrize(
    ("operation", "arguments", "error"),
    [
        ("poll", {"subscription": "none", "page": 0.0, "wait": 0.5}, "ProtocolError"),
        ("subscribe", {"goals": ["p(X)"], "since": 0.0}, "UsageError"),
        ("_open", {}, "ProtocolError"),
        ("open", {"bare": "yes"}, "ProtocolError"),
        ("query", {"goal": "p(X)", "extra": 1}, "ProtocolError"),
        ("apply", {"changes": 1, "agent": "a"}, "ProtocolError"),
        ("fetch", {"cursor": "none"}, "UnavailableError"),
        ("load", {"relation": "p", "upload": "none", "rows": [], "source": "s", "confidence": 1}, "UnavailableError"),
        ("load", {"relation": "p", "rows": [[{"a": 1}]], "source": "s", "confidence": 1}, "DataError"),
        ("bundle", {"bodies": []}, "ProtocolError"),
        ("count", {"goal": "p(X)", "bind": {"X": msgpack.ExtType(1, b"")}}, "DataError"),
    ],
)
def test_a_bad_request_gets_an_error(wire, operation, arguments, error):
    assert wire(operation, **arguments) == error


@pytest.mark.parametrize(
    ("chunk", "width"), [(b"\xc1", 0), (b"\x01", 0), (b"\x90", None), (bytes(24), 2), (bytes(8), 2**63), (bytes(8), -1)]
)
def test_a_bad_chunk_loads_nothing(wire, chunk, width):
    upload = wire("stage", chunk=chunk, width=width)
    assert wire("load", relation="p", upload=upload, rows=[], source="s", confidence=1) in (
        "ProtocolError",
        "DataError",
        "LimitError",
    )
    assert wire("relations") == {}


def test_a_write_that_is_sent_again_is_applied_once(wire):
    def write(number, floor):
        return wire("apply", changes=[["p", [number], 1]], agent="a", ticket=[b"c" * 16, number, floor])

    assert [write(*ticket)["epoch"] for ticket in [(1, 1), (2, 1), (1, 1), (2, 2), (3, 3), (3, 3)]] == [
        1,
        2,
        1,
        2,
        3,
        3,
    ]
    assert (write(2, 1), write(3, 4)) == ("UsageError", "ProtocolError")


def test_the_size_of_a_message_is_limited_over_all_its_frames(wire):
    header = msgpack.packb([1, 1, wire.space, "install"])
    body = msgpack.packb({"text": " " * (codec.MAX_MESSAGE - 16)})
    assert wire.exchange(header, body)[1]["type"] == "LimitError"
    assert wire.exchange(header, *[bytes(100_000)] * 500)[1]["type"] == "ProtocolError"
    assert wire.exchange(header, b"\xdd\x00\x0f\x00\x00" * 1000 + bytes(1_000_000))[1]["type"] == "ProtocolError"


def test_replies_do_not_pile_up_for_a_client_that_does_not_read(wire, daemon):
    wire("load", relation="p", rows=[["x" * 1_000_000]], source="s", confidence=1)
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvhwm = 0, 1
        socket.connect(daemon.address)
        for number in range(1, 301):
            socket.send_multipart(codec.encode_request(codec.Header(number, wire.space, "query"), {"goal": "p(X)"}))
        socket.send_multipart(
            codec.encode_request(codec.Header(301, wire.space, "apply"), {"changes": [], "agent": "a"})
        )
        while wire("status")["epoch"] < 2:
            pass
        results = [codec.decode_reply(*socket.recv_multipart())[1] for _ in range(300)]
    assert 100 < sum(isinstance(result, lemmalog.UnavailableError) for result in results) < 200


def test_malformed_messages_get_errors_and_do_no_harm(wire):
    header, body = wire.exchange(msgpack.packb([2, 1, "s", "open"]), b"\x80")
    assert (header, "version 1" in body["cause"]) == ([1, 0, False], True)
    rng = random.Random(0)
    good = [msgpack.packb([1, 1, wire.space, "count"]), msgpack.packb({"goal": "p(X), X > 1", "bind": {"X": 2}})]
    for _ in range(10_000):
        frames = [bytearray(frame) for frame in rng.choice([good, good, good[:1], good * 2])]
        for _ in range(rng.randint(1, 3)):
            frame = rng.choice(frames)
            frame[rng.randrange(len(frame))] = rng.randrange(256)
        header, body = wire.exchange(*frames)
        assert body == 0 if header[2] else body["type"] != "Error"
    assert wire("count", goal="p(X)") == 0


class Bench:
    """A client's calls joined to a worker's service in memory, with a clock that the test moves."""

    def __init__(self):
        self.now, self.replies = 0, []
        self.service = Service(
            None, lemmalog.Limits(), Marker(-1), lambda *reply: self.replies.append(reply), lambda: self.now
        )
        self.calls = Calls("space", "agent", 60)
        self.run(self.calls.open(True, None, 1, 0))

    def run(self, call):
        result = None
        try:
            while True:
                request = call.throw(result) if isinstance(result, lemmalog.Error) else call.send(result)
                result = None
                if isinstance(request, Request):
                    self.service.handle(bytes(8), *request.encode(1))
                    self.service.flush()
                    result = codec.decode_reply(*self.replies.pop()[1:])[1]
        except StopIteration as done:
            return done.value

    def let_leases_end(self):
        self.now += messages.LEASE_SECONDS + 1
        self.service.flush()


def test_a_subscription_outlives_its_lease():
    bench = Bench()
    feed = bench.run(bench.calls.subscribe(("p(X), X > 0",), None, None))
    bench.run(feed.poll(0))
    bench.run(bench.calls.apply([("p", (1,), +1)]))
    bench.let_leases_end()
    assert [operator.label for operator in bench.run(bench.calls.explain()).operators] == ["p"]
    bench.run(bench.calls.apply([("p", (2,), +1)]))
    updates = [bench.run(feed.poll(0)) for _ in range(3)]
    assert [update and [event.row for event in update.events] for update in updates] == [[(1,)], [(2,)], None]


def test_an_upload_that_expires_is_sent_again_whole():
    bench = Bench()

    def rows():
        yield from ((number,) for number in range(30_000))
        bench.let_leases_end()

    bench.run(bench.calls.load("p", rows()))
    assert bench.run(bench.calls.count("p(X)")) == 30_000


def test_an_observation_that_is_sent_again_is_applied_once_and_keeps_its_counts(wire):
    wire.space = "memory"
    wire("open")
    arguments = {"agent": "a", "facts": "x --status--> 1\nx --status--> 2", "ticket": [bytes(16), 1, 1]}
    first, again = wire("observe", **arguments), wire("observe", **arguments)
    assert again == {"epoch": first["epoch"], "episode": "ep1", "added": 1, "updated": 1, "noop": 0}
    assert wire("count", goal="episode(Id, _, _, _, _, _, _)") == 1
