"""Frames to values and back. A message is a header, which is all that the gateway reads, and a body."""

import reprlib
from typing import Any, NamedTuple

import msgpack

from lemmalog import errors
from lemmalog.errors import DataError, Error, LimitError, ProtocolError
from lemmalog.values import canonical

VERSION = 1
MAX_FRAME = 32 << 20
_MAX_HEADER = 1024
_SPEC = "follow the wire specification"
_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Error)}


class Header(NamedTuple):
    id: int
    space: str
    operation: str


def pack(value: object) -> bytes:
    try:
        frame: bytes = msgpack.packb(value, default=_plain)
    except UnicodeEncodeError as error:
        canonical(error.object)  # which says what is wrong with the text
        raise
    except ValueError:
        raise DataError("the data nests too deeply", "pass flat rows of values") from None
    return frame


def _plain(value: Any) -> object:
    """A row or a value of a type that msgpack does not know, such as NumPy's."""
    if hasattr(value, "__len__") and hasattr(value, "__getitem__") and not hasattr(value, "keys"):
        return list(value)
    return canonical(value)


def unpack(frame: bytes) -> Any:
    """Arrays become tuples."""
    try:
        return msgpack.unpackb(frame, use_list=False)
    except (ValueError, TypeError, OverflowError) as error:
        raise ProtocolError(f"a frame is not valid msgpack ({type(error).__name__})", _SPEC) from None


def encode_request(header: Header, arguments: dict[str, Any]) -> list[bytes]:
    body = pack(arguments)
    if len(body) > MAX_FRAME:
        raise LimitError(f"a request has more than {MAX_FRAME:,} bytes", "send less at a time")
    return [pack((VERSION, *header)), body]


def decode_header(frame: bytes) -> Header:
    match unpack(frame) if len(frame) <= _MAX_HEADER else None:
        case (version, *_) if version != VERSION:
            raise ProtocolError(
                f"this daemon speaks version {VERSION}, not {reprlib.repr(version)}", "use a matching client"
            )
        case (_, int(number), str(space), str(operation)) if number > 0:
            return Header(number, space, operation)
    raise ProtocolError("the header is not [version, id, space, operation]", _SPEC)


def encode_reply(number: int, result: object) -> list[bytes]:
    return [pack((VERSION, number, True)), pack(result)]


def encode_error(number: int, error: Error) -> list[bytes]:
    """`number` is 0 if the request's own could not be read."""
    body = {"type": type(error).__name__, "cause": error.cause, "fix": error.fix}
    return [pack((VERSION, number, False)), pack(body | {"line": error.line, "column": error.column})]


def decode_reply(frames: list[bytes]) -> tuple[int, Any]:
    """The id of the request, and its result or its `Error`."""
    match [unpack(frame) for frame in frames]:
        case [(_, int(number), True), result]:
            return number, result
        case [(_, int(number), False), {"type": str(kind), "cause": str(cause), "fix": str(fix)} as body]:
            return number, _ERRORS.get(kind, Error)(cause, fix, body.get("line"), body.get("column"))
    raise ProtocolError("the reply is not one of a Lemmalog daemon", "check the address")
