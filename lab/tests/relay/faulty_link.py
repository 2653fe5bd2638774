"""A link between an app's TUN and the rest of the world that loses, reorders and repeats packets."""

import os
import random
import select
import threading
from contextlib import suppress
from typing import NamedTuple

FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10


class Segment(NamedTuple):
    to_app: bool
    flags: int
    window: int
    length: int

    @classmethod
    def parse(cls, packet, to_app):
        """Returns None for anything but TCP."""
        protocol, start = (packet[9], 20) if packet[0] >> 4 == 4 else (packet[6], 40)
        if protocol != 6:
            return None
        tcp = packet[start:]
        return cls(to_app, tcp[13], int.from_bytes(tcp[14:16]), len(tcp) - (tcp[12] >> 4) * 4)


class FaultyLink:
    def __init__(self, app_side, far_side):
        """Takes both descriptors over."""
        self._app_side = app_side
        self._other = {app_side: far_side, far_side: app_side}
        self._stop = os.eventfd(0)
        self._thread = threading.Thread(target=self._carry)
        self.repair()

    def __enter__(self):
        for descriptor in self._other:
            os.set_blocking(descriptor, False)
        self._thread.start()
        return self

    def __exit__(self, *_):
        os.eventfd_write(self._stop, 1)
        self._thread.join()
        for descriptor in (*self._other, self._stop):
            os.close(descriptor)

    def repair(self):
        self._chance = random.Random(1)
        self._condition = None
        self.fault_rate = 0
        self.lost = 0

    def lose_next(self, condition, count=1):
        """Loses the next TCP segments that meet the condition."""
        self._left = count
        self._condition = condition

    def inject(self, packet):
        """Sends bytes as though the app's kernel had."""
        os.write(self._other[self._app_side], packet)

    def _carry(self):
        overtaken = []
        while True:
            ready = select.select([*self._other, self._stop], [], [], 0.002 if overtaken else None)[0]
            if self._stop in ready:
                return
            late, overtaken = overtaken, []
            for source in ready:
                for packet in _waiting_packets(source):
                    luck = self._chance.random()
                    if self._is_chosen(packet, source) or luck < self.fault_rate:
                        self.lost += 1
                    elif luck < 2 * self.fault_rate:
                        overtaken.append((source, packet))
                    else:
                        self._pass_on(source, packet)
                        if luck < 2.5 * self.fault_rate:
                            self._pass_on(source, packet)
            for source, packet in late:
                self._pass_on(source, packet)

    def _is_chosen(self, packet, source):
        condition = self._condition
        segment = condition and Segment.parse(packet, to_app=source != self._app_side)
        if not (segment and condition(segment)):
            return False
        self._left -= 1
        if self._left == 0:
            self._condition = None
        return True

    def _pass_on(self, source, packet):
        with suppress(BlockingIOError):
            os.write(self._other[source], packet)


def _waiting_packets(descriptor):
    with suppress(BlockingIOError):
        for _ in range(8):
            yield os.read(descriptor, 65536)
