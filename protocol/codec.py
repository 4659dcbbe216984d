"""Frames to values and back. A message is a header, which is all that the gateway reads, and a body."""

import reprlib
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Any, NamedTuple

import msgpack

from lemmalog import errors
from lemmalog.errors import ConflictError, DataError, Error, LimitError, ProtocolError
from lemmalog.values import canonical

VERSION = 1
MAX_MESSAGE = 32 << 20
_MAX_HEADER = 1024
_SMALL_FRAME = 4096
_MALFORMED = (ValueError, TypeError, OverflowError, msgpack.UnpackException)
_TRUE = 0xC3
_SPEC = "follow the wire specification"
_ERRORS = {name: kind for name, kind in vars(errors).items() if isinstance(kind, type) and issubclass(kind, Error)}


class Header(NamedTuple):
    id: int
    space: str
    operation: str


def pack(value: object) -> bytes:
    try:
        frame: bytes = msgpack.Packer(default=_plain, buf_size=256).pack(value)
    except UnicodeEncodeError as error:
        canonical(error.object)  # which says what is wrong with the text
        raise
    except ValueError:
        raise DataError("the data nests too deeply", "pass flat rows of values") from None
    return frame


def join(frames: Collection[bytes]) -> bytes:
    """The array of values that are packed already."""
    header: bytes = msgpack.Packer(buf_size=16).pack_array_header(len(frames))
    return header + b"".join(frames)


def _plain(value: Any) -> object:
    """A row or a value of a type that msgpack does not know, such as NumPy's."""
    if isinstance(value, Collection) and not isinstance(value, Set | Mapping) and getattr(value, "ndim", None) != 0:
        return list(value)
    return canonical(value)


def unpack(frame: bytes, trusted: bool = False) -> Any:
    """Arrays become tuples."""
    try:
        if len(frame) > _SMALL_FRAME and not trusted:
            _check_lengths(frame)
        return msgpack.unpackb(frame, use_list=False)
    except _MALFORMED as error:
        raise _malformed(error) from None


def unpack_items(frame: bytes) -> Iterator[Any]:
    """The items of an array, one at a time: each is still in the processor's cache when it is used."""
    try:
        _check_lengths(frame)
        unpacker = _unpacker(frame)
        unpacker.read_array_header()
        yield from unpacker
    except _MALFORMED as error:
        raise _malformed(error) from None


def _check_lengths(frame: bytes) -> None:
    """Unpacking allocates each array at the length that it claims, so first see that the claims are true."""
    unpacker = _unpacker(frame)
    unpacker.skip()
    if unpacker.tell() != len(frame):
        raise ValueError


def _unpacker(frame: bytes) -> Any:
    unpacker = msgpack.Unpacker(use_list=False, max_buffer_size=len(frame) + 1)
    unpacker.feed(frame)
    return unpacker


def _malformed(error: Exception) -> ProtocolError:
    return ProtocolError(f"a frame is not valid msgpack of the right shape ({type(error).__name__})", _SPEC)


def encode_request(header: Header, arguments: dict[str, Any]) -> tuple[bytes, bytes]:
    return encode_header(header), encode_body(arguments)


def encode_header(header: Header) -> bytes:
    return pack((VERSION, *header))


def encode_body(arguments: dict[str, Any]) -> bytes:
    body = pack(arguments)
    if len(body) > MAX_MESSAGE - _MAX_HEADER:
        raise LimitError(f"a request has more than {MAX_MESSAGE:,} bytes", "send less at a time")
    return body


def decode_header(frame: bytes) -> Header:
    match unpack(frame) if len(frame) <= _MAX_HEADER else None:
        case (version, *_) if version != VERSION:
            raise ProtocolError(
                f"this daemon speaks version {VERSION}, not {reprlib.repr(version)}", "use a matching client"
            )
        case (_, int(number), str(space), str(operation)) if number > 0:
            return Header(number, space, operation)
    raise ProtocolError("the header is not [version, id, space, operation]", _SPEC)


def encode_reply(number: int, result: object) -> tuple[bytes, bytes]:
    return pack((VERSION, number, True)), pack(result)


def encode_error(number: int, error: Error) -> tuple[bytes, bytes]:
    """`number` is 0 if the request's own could not be read."""
    return pack((VERSION, number, False)), pack(error_fields(error))


def error_fields(error: Error) -> dict[str, object]:
    fields = {"type": type(error).__name__, "cause": error.cause, "fix": error.fix}
    return fields | {"line": error.line, "column": error.column, "rows": getattr(error, "rows", None)}


def is_success(header: bytes) -> bool:
    """Of a reply that was encoded here."""
    return header[-1] == _TRUE


def decode_reply(header: bytes, body: bytes) -> tuple[int, Any]:
    """The id of the request, and its result or its `Error`."""
    match unpack(header):
        case (_, int(number), bool(succeeded)):
            return number, decode_outcome(succeeded, unpack(body, trusted=True))
    raise foreign_reply()


def decode_outcome(succeeded: bool, body: Any) -> Any:
    if succeeded:
        return body
    match body:
        case {"type": str(kind), "cause": str(cause), "fix": str(fix)}:
            error = _ERRORS.get(kind, Error)(cause, fix, body.get("line"), body.get("column"))
            if isinstance(error, ConflictError) and isinstance(body.get("rows"), tuple):
                error.rows = list(body["rows"])
            return error
    raise foreign_reply()


def foreign_reply() -> ProtocolError:
    return ProtocolError("the reply is not one of a Lemmalog daemon", "check the address")
