"""Sending and polling without pyzmq's enums, whose operators cost more than a small message does."""

import zmq

Socket = zmq.Socket[bytes]

_MORE, _DONTWAIT, _POLLIN = int(zmq.SNDMORE), int(zmq.DONTWAIT), int(zmq.POLLIN)
_send = zmq.backend.Socket.send


def send(socket: Socket, *frames: bytes) -> None:
    """Raises `zmq.Again` rather than wait."""
    for frame in frames[:-1]:
        _send(socket, frame, _MORE | _DONTWAIT)
    _send(socket, frames[-1], _DONTWAIT)


def is_readable(socket: Socket) -> bool:
    return bool(int(socket.get(zmq.EVENTS)) & _POLLIN)
