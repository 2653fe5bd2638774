"""What the cases do with their sockets. Every wait is for an event, and PATIENCE only ends a failing one."""

import fcntl
import random
import select
import socket
import struct
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import pytest

PATIENCE = 30
KB = 1 << 10
MB = 1 << 20
TCP_REPAIR = 19


@cache
def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as threads:
        return [future.result() for future in [threads.submit(job) for job in jobs]]


def send(end, data):
    """Unlike `sendall`, this times out only when nothing moves."""
    rest = memoryview(data)
    while rest:
        rest = rest[end.send(rest) :]


def expect(end, data, step=MB):
    position = 0
    while position < len(data):
        piece = end.recv(min(step, len(data) - position))
        assert piece, f"the stream ended after {position} of {len(data)} bytes"
        intact = data.startswith(piece, position)
        assert intact, f"wrong bytes after {position}"
        position += len(piece)


def expect_end(end):
    assert end.recv(1) == b""


def expect_reset(end):
    with pytest.raises(ConnectionResetError):
        end.recv(1)


def drain(end):
    while end.recv(MB):
        pass


def transfer(sender, receiver, data):
    together(lambda: send(sender, data), lambda: expect(receiver, data))


def exchange(one, other, size):
    """Both ends send at once."""
    together(lambda: transfer(one, other, noise(size, 1)), lambda: transfer(other, one, noise(size, 2)))


def converse(one, other):
    for sender, receiver in (one, other), (other, one):
        sender.sendall(b"hello")
        expect(receiver, b"hello")


def fill(*senders, quiet_seconds=0.25):
    """Sends the start of `noise(64 * MB)` until no sender's path takes more. Returns how much each sent."""
    data = memoryview(noise(64 * MB))
    sent = {sender.fileno(): 0 for sender in senders}
    by_descriptor = {sender.fileno(): sender for sender in senders}
    poll = select.poll()
    for sender in senders:
        poll.register(sender, select.POLLOUT)
    while ready := poll.poll(quiet_seconds * 1000):
        for descriptor, _ in ready:
            assert sent[descriptor] < len(data), "nothing holds the sender back"
            sent[descriptor] += by_descriptor[descriptor].send(data[sent[descriptor] :])
    return list(sent.values())


def await_event(end, event):
    """Errors and hang-ups end the wait too."""
    poll = select.poll()
    poll.register(end, event)
    assert poll.poll(PATIENCE * 1000), "it never happened"


def await_error(end):
    await_event(end, select.POLLERR)


def unacknowledged_bytes(end):
    return struct.unpack("i", fcntl.ioctl(end, termios.TIOCOUTQ, bytes(4)))[0]


def await_acknowledgement(end):
    wait_until(lambda: unacknowledged_bytes(end) == 0)


def is_silent(end, seconds):
    poll = select.poll()
    poll.register(end, select.POLLIN)
    return not poll.poll(seconds * 1000)


def reset(end):
    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    end.close()


def vanish(end):
    """Forgets the connection without a word, as a server does that loses power."""
    end.setsockopt(socket.IPPROTO_TCP, TCP_REPAIR, 1)
    end.close()


def begin_connect(end, address):
    end.setblocking(False)
    with suppress(BlockingIOError):
        end.connect(address)
    end.settimeout(PATIENCE)


def finish_connect(end):
    """Returns the errno of a connect that has begun, or 0."""
    await_event(end, select.POLLOUT)
    return end.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)


def _tcp_info(end, offset):
    return struct.unpack_from("I", end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 144), offset)[0]


def segments_in_flight(end):
    return _tcp_info(end, 24)


def segments_received(end):
    return _tcp_info(end, 140)


def segments_sent_again(end):
    return _tcp_info(end, 100)
