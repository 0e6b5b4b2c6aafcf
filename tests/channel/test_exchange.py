"""The exchange over the paper's two channels, case by case."""

import numpy as np
import pytest

from cosim_bridge.channel.packets import Fate
from cosim_protocol.fleet import EMPTY, Offers
from tests.channel.rigs import Chatter, ledger, share, standing, trace_of

PAIR = [(0, 0), (10, 0)]
TRIANGLE = [(0, 0), (10, 0), (0, 10)]


class Listener(Chatter):
    """Notes (step, round or "late", receiver, sender, sent step) for each payload."""

    def __init__(self, size_bytes, broadcast=False):
        super().__init__(size_bytes, broadcast)
        self.heard = []

    def observe(self, observations, late):
        super().observe(observations, late)
        self.step, self.round = observations.step, "late"
        self.receive(late)

    def offer(self, round_index):
        self.round = round_index
        return super().offer(round_index)

    def receive(self, inbox):
        rows = zip(inbox.receiver, inbox.sender, inbox.sent_step, strict=True)
        self.heard += [(self.step, self.round, *row) for row in rows]


@pytest.mark.parametrize(
    ("model", "size_bytes", "count", "latency_s"),
    [
        ("direct", 256, 1, 0.001),
        ("network", 256, 1, 0.004),
        ("direct", 3000, 10, 0.010),
        ("network", 3000, 10, 0.040),
        ("direct", 301, 2, 0.002),
        ("direct", 0, 1, 0.001),
    ],
)
def test_packets_and_latency_are_the_papers(model, size_bytes, count, latency_s):
    packets, _ = ledger(standing(PAIR, 1), Chatter(size_bytes), {"channel.model": model})
    one_way = packets[packets.sender == 0]
    assert len(one_way) == count
    assert one_way.size_bytes.sum() == size_bytes
    assert list(one_way.message_latency_s[np.isfinite(one_way.message_latency_s)]) == [latency_s]
    assert (one_way.distance_m == 10).all()


@pytest.mark.parametrize(
    ("size_bytes", "delay_s", "first_heard"),
    [
        (1500, 0, (0, 0)),  # exactly on the deadline
        (1501, 0, (1, "late")),
        (1, 0.199, (1, "late")),  # exactly as the next step begins
        (1, 0.2, (1, 0)),  # within the next step's deadline
        (1, 0.5, (3, "late")),
    ],
)
def test_a_late_payload_comes_later_with_its_own_step(size_bytes, delay_s, first_heard):
    fleet = Listener(size_bytes)
    ledger(standing(PAIR, 4), fleet, {"channel.delay_s": delay_s})
    assert fleet.heard[0] == (*first_heard, 0, 1, 0)


def test_latency_adds_up_over_rounds():
    fleet = Listener(600)
    packets, _ = ledger(standing(PAIR, 2), fleet, {"channel.rounds": 3})
    first = packets[(packets.step == 0) & (packets.sender == 0) & (packets.packet == 0)]
    assert first.offered_s == pytest.approx([0, 0.002, 0.004])
    when = [(step, round_) for step, round_, to, _, sent in fleet.heard if to == sent == 0]
    assert when == [(0, 0), (0, 1), (1, "late")]


def test_each_receiver_gets_its_own_payload():
    class Addresser(Chatter):
        def offer(self, round_index):
            ids = self.neighbours[0]
            payloads = np.array([[10 * v + to] for v in range(3) for to in ids[v]], np.uint8)
            payload_for = np.arange(6).reshape(1, 3, 2)
            payload_for[0, 2, 0] = EMPTY
            wanted, unicast = self.neighbours != EMPTY, np.zeros((1, 3), bool)
            return Offers(payloads, np.ones(6, int), payload_for, wanted, unicast)

        def receive(self, inbox):
            self.inbox = inbox

    fleet = Addresser(1)
    ledger(standing(TRIANGLE, 1), fleet, {})
    assert list(fleet.inbox.payloads[:, 0]) == [10, 1, 21, 2, 12]
    assert list(10 * fleet.inbox.sender + fleet.inbox.receiver) == [10, 1, 21, 2, 12]


@pytest.mark.parametrize(("broadcast", "paid"), [(False, 12), (True, 6)])
def test_a_broadcast_is_paid_once(broadcast, paid):
    packets, load = ledger(standing(TRIANGLE, 1), Chatter(500, broadcast), {})
    assert (len(packets), packets.paid.sum()) == (12, paid)
    assert packets.size_bytes[packets.paid].sum() == 250 * paid
    assert load[0, 0] == pytest.approx(paid * 0.001 / 0.2)


def test_a_payload_answers_a_request_that_arrived():
    settings = {"links.request_bytes": 8, "channel.loss": 0.3}
    packets, _ = ledger(standing(TRIANGLE, 50), Chatter(100), settings)
    asked = packets[packets.request & (packets.fate == Fate.DELIVERED)]
    answers = packets[~packets.request]
    assert packets.request.sum() == 6 * 50 > len(asked)
    assert (asked.size_bytes == 8).all()
    assert (answers.offered_s == 0.001).all()
    assert set(zip(asked.step, asked.receiver, asked.sender, strict=True)) == set(
        zip(answers.step, answers.sender, answers.receiver, strict=True)
    )


def test_packets_for_a_vehicle_that_left_are_lost_even_if_it_returns():
    gone = [PAIR[0], (np.nan, np.nan)]
    fleet = Listener(100)
    packets, _ = ledger(trace_of([PAIR, gone, PAIR, PAIR]), fleet, {"channel.delay_s": 0.3})
    first = packets[packets.step == 0]
    assert dict(zip(first.receiver, first.fate, strict=True)) == {
        0: Fate.DELIVERED,
        1: Fate.RECEIVER_LEFT,
    }
    assert fleet.heard == [(2, "late", 0, 1, 0)]
    assert (packets.fate[packets.step == 3] == Fate.IN_FLIGHT).all()


def test_loss_strikes_each_packet_and_spoils_its_message():
    fleet = Listener(900)
    packets, _ = ledger(standing(TRIANGLE, 500), fleet, {"channel.loss": 0.2})
    assert share(packets, Fate.RANDOM_LOSS) == pytest.approx(0.2, abs=0.015)
    assert len(fleet.heard) == np.isfinite(packets.message_latency_s).sum()
    assert len(fleet.heard) / 3000 == pytest.approx(0.8**3, abs=0.03)


def test_reach_is_apart_from_sensing_range():
    world = standing([(0, 0), (150, 0)], 1)
    assert len(ledger(world, Chatter(1), {})[0]) == 0
    assert len(ledger(world, Chatter(1), {"channel.reach_m": 160.0})[0]) == 2
