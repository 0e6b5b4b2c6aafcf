"""Random traffic through every model: the ledger adds up, and agrees with what agents get."""

from collections import Counter

import numpy as np
import pytest

from cosim_bridge.channel.packets import Fate, Packets
from cosim_protocol.fleet import EMPTY, Offers
from tests.channel.rigs import SIDELINK, Chatter, ledger, simulator_of, trace_of

STEP_US = 200_000


def random_world(seed, steps=14, vehicles=6):
    rng = np.random.default_rng(seed)
    position_m = rng.uniform(0, 90, (vehicles, 2)) + rng.normal(0, 3, (steps, vehicles, 2)).cumsum(
        0
    )
    position_m[rng.random((steps, vehicles)) < 0.12] = np.nan
    return trace_of(position_m, buildings_m=[[(40, 40), (55, 40), (55, 55), (40, 55)]])


def random_settings(seed, model):
    rng = np.random.default_rng(seed)
    return (SIDELINK if model == "sidelink" else {}) | {
        "seed": seed,
        "channel.model": model,
        "channel.rounds": int(rng.integers(1, 4)),
        "channel.loss": float(rng.choice([0, 0.2])),
        "channel.delay_s": float(rng.choice([0, 0, 0.003, 0.197, 0.45])),
        "channel.deadline_s": float(rng.choice([0, 0.005, 0.02, 0.2])),
        "links.request_bytes": int(rng.choice([0, 0, 20, 400])),
    }


class Gossip(Chatter):
    """Random payloads, wishes and broadcasts, which depend only on the run, step and round."""

    def __init__(self, runs=(0,), wanting=0.7):
        self.runs, self.wanting = runs, wanting
        self.offered = {}  # (run, step, round) -> [(sender, receiver, payload or None, broadcast)]
        self.heard = []  # (step, round or -1, run, receiver, sent step, sender, payload)

    def observe(self, observations, late):
        self.neighbours, self.step, self.round = observations.neighbours, observations.step, -1
        self.receive(late)

    def offer(self, round_index):
        self.round, payloads = round_index, []
        payload_for = np.full(self.neighbours.shape, EMPTY)
        wanted, broadcast = payload_for != EMPTY, np.zeros(payload_for.shape[:2], bool)
        for r, run in enumerate(self.runs):
            rng = np.random.default_rng([run, self.step, round_index])
            wanted[r] = rng.random(wanted.shape[1:]) < self.wanting
            broadcast[r] = rng.random(broadcast.shape[1]) < 0.3
            for sender, slot in zip(*np.nonzero(self.neighbours[r] != EMPTY), strict=True):
                if slot == 0 or not broadcast[r, sender]:
                    payloads.append(rng.bytes(rng.choice([0, 1, 300, 301, 1000])))
                if broadcast[r, sender] or rng.random() < 0.9:
                    payload_for[r, sender, slot] = len(payloads) - 1
            links = self.offered[r, self.step, round_index] = []
            for to, slot in zip(
                *np.nonzero(wanted[r] & (self.neighbours[r] != EMPTY)), strict=True
            ):
                sender = self.neighbours[r, to, slot]
                row = payload_for[r, sender, list(self.neighbours[r, sender]).index(to)]
                links.append(
                    (sender, to, None if row == EMPTY else payloads[row], broadcast[r, sender])
                )
        padded = np.frombuffer(b"".join(p.ljust(1000) for p in payloads), np.uint8)
        sizes = np.array([len(payload) for payload in payloads], int)
        return Offers(padded.reshape(-1, 1000), sizes, payload_for, wanted, broadcast)

    def receive(self, inbox):
        labels = list(zip(inbox.run, inbox.receiver, inbox.sent_step, inbox.sender, strict=True))
        assert labels == sorted(labels)
        for label, payload, size in zip(labels, inbox.payloads, inbox.size_bytes, strict=True):
            self.heard.append((self.step, self.round, *label, payload[:size].tobytes()))


def packets_in(size_bytes):
    return max(-(-size_bytes // 300), 1)


def plain_delivery(offered, present, settings):
    """What `Gossip.heard` should hold on a lossless channel, in whole microseconds."""
    packet_us = {"direct": 1000, "network": 4000}[settings["channel.model"]]
    deadline_us = round(settings["channel.deadline_s"] * 1e6)
    request_bytes = settings["links.request_bytes"]

    def takes_us(size_bytes):
        return packets_in(size_bytes) * packet_us + round(settings["channel.delay_s"] * 1e6)

    heard, ended_us = [], Counter()
    for (run, step, round_index), links in offered.items():
        start_us = ended_us[run, step]
        for sender, receiver, payload, broadcast in links:
            if payload is None:
                continue
            asking_us = takes_us(request_bytes) if request_bytes and not broadcast else 0
            arrival_us = start_us + asking_us + takes_us(len(payload))
            ended_us[run, step] = max(ended_us[run, step], min(arrival_us, deadline_us))
            for now in range(step, len(present)):
                since_us = (now - step) * STEP_US
                if not present[now, receiver]:
                    break
                if arrival_us <= since_us + deadline_us:
                    when = round_index if now == step else -1 if arrival_us <= since_us else 0
                    heard.append((now, when, run, receiver, step, sender, payload))
                    break
    return heard


@pytest.mark.parametrize("seed", range(24))
def test_delivery_equals_a_plain_reference(seed):
    settings = random_settings(seed, ["direct", "network"][seed % 2]) | {"channel.loss": 0.0}
    world, fleet = random_world(seed), Gossip(runs=(0, 1))
    ledger(world, fleet, settings, fleet.runs)
    expected = plain_delivery(fleet.offered, np.isfinite(world.position_m[..., 0]), settings)
    assert len(expected) > 20
    assert sorted(fleet.heard) == sorted(expected)


@pytest.mark.parametrize("model", ["direct", "network", "sidelink"])
@pytest.mark.parametrize("seed", range(10))
def test_offered_is_always_delivered_plus_lost_plus_in_flight(model, seed):
    settings = random_settings(seed, model) | {"links.request_bytes": 0}
    fleet = Gossip(runs=(0, 1))
    simulator = simulator_of(random_world(seed), settings, fleet.runs)
    booked = []
    for record in simulator.run(fleet):
        booked.append(record.packets)
        assert (record.packets.fate != Fate.IN_FLIGHT).all()
        sizes = [len(p) for links in fleet.offered.values() for *_, p, _ in links if p is not None]
        held = Packets.join([*booked, simulator._exchange.in_flight])
        assert (len(held), held.size_bytes.sum()) == (sum(map(packets_in, sizes)), sum(sizes))

    completing = Packets.join(booked)
    completing = completing[np.isfinite(completing.message_latency_s)]
    in_ledger = zip(
        completing.run, completing.receiver, completing.step, completing.sender, strict=True
    )
    assert Counter(in_ledger) == Counter(row[2:6] for row in fleet.heard)
    packets = Packets.join([*booked, simulator.close()])
    assert len(packets) == len(held)
    assert (np.isfinite(packets.latency_s) == (packets.fate == Fate.DELIVERED)).all()
    assert not (packets.latency_s <= 0).any()


def fates(packets):
    ids = packets.step, packets.round, packets.request, packets.sender, packets.receiver
    return dict(zip(zip(*ids, packets.packet, strict=True), packets.fate, strict=True))


def test_losses_are_the_same_whatever_links_are_chosen():
    settings = {"channel.loss": 0.4, "channel.rounds": 2, "channel.deadline_s": 0.1}
    every, some = (
        fates(ledger(random_world(0), Gossip(wanting=wanting), settings)[0]) for wanting in (1, 0.3)
    )
    assert 50 < len(some) < len(every)
    assert some.items() <= every.items()


@pytest.mark.parametrize("model", ["direct", "sidelink"])
@pytest.mark.parametrize("seed", range(4))
def test_a_run_is_the_same_alone_as_among_others(model, seed):
    world, settings = random_world(seed), random_settings(seed, model) | {"channel.loss": 0.2}
    alone, alone_load = ledger(world, Gossip((7,)), settings, (7,))
    together, load = ledger(world, Gossip((3, 7, 9)), settings, (3, 7, 9))
    among = together[together.run == 1]
    among.run[:] = 0
    for name, column in vars(alone).items():
        np.testing.assert_array_equal(column, getattr(among, name), name)
    np.testing.assert_array_equal(alone_load[:, 0], load[:, 1])
