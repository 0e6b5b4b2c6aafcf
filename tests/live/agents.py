"""Plug-ins for the tests. They are told what to do through `agent.options`."""

import os
import random
import sys
import time
from pathlib import Path

from cosim_protocol import Addressed, Agent, Estimate, Offer


class Echo(Agent):
    def observe(self, observation):
        self.seen = observation
        if observation.joined:
            self.joined_step = observation.step

    def estimate(self):
        return Estimate(position_m=self.seen.gnss_m, velocity_mps=(self.joined_step, 0))


class Gossip(Echo):
    """Uses every kind of offer. Its velocity is a checksum of all that it has heard."""

    payload_format = "gossip/1"
    heard = 0

    def observe(self, observation):
        super().observe(observation)
        self.receive(observation.late)

    def offer(self, round_index):
        draws = random.Random(f"{self.seed} {self.seen.step} {round_index}")
        some = [other for other in self.seen.neighbours if draws.random() < 0.7]
        data = draws.randbytes(draws.choice([0, 5, 300, 2000]))
        addressed = [Addressed(receiver=other, data=bytes([other]) * 9) for other in some[::2]]
        return draws.choice(
            [
                Offer(data=data, want=some),
                Offer(data=data, want=some, broadcast=True),
                Offer(data=data, want=some, addressed=addressed),
                Offer(want=some, addressed=addressed),
                Offer(),
            ]
        )

    def receive(self, payloads):
        for each in payloads:
            text = f"{self.heard} {each.sender} {each.sent_step} {each.format} {each.data}"
            self.heard = random.Random(text).randrange(10**9)

    def estimate(self):
        return Estimate(position_m=self.seen.gnss_m, velocity_mps=(self.heard, self.joined_step))


class Dawdling(Gossip):
    def offer(self, round_index):
        time.sleep(random.random() / 200)
        return super().offer(round_index)


class Forger(Echo):
    """Sends back what it hears, damaged. A test gives it the format of its victims."""

    heard = b""

    def offer(self, round_index):
        draws = random.Random(f"{self.seed} {self.seen.step} {round_index}")
        data = bytearray(self.heard)
        for _ in range(draws.choice([1, 1, 5, 100])):
            place = draws.randrange(len(data) + 1)
            data[place : place + 2] = draws.choice([b"\xff\x7f", b"\x7e\x7e", draws.randbytes(2)])
        size = draws.choice([len(self.heard)] * 4 + [draws.randrange(2 * len(data))])
        return Offer(data=bytes(data * 2)[:size], want=self.seen.neighbours)

    def receive(self, payloads):
        for each in payloads:
            self.heard = each.data


class Troubled(Echo):
    """Vehicle 1 gets into the `trouble` that the options name, in step 3."""

    def estimate(self):
        options = self.briefing.agent.options
        if (self.vehicle, self.seen.step) == (1, 3):
            match options["trouble"]:
                case "raise":
                    raise ZeroDivisionError("no poles")
                case "nan":
                    return Estimate(position_m=(float("nan"), 0))
                case "tuple":
                    return (0, 0)
                case "exit":
                    os._exit(7)
                case "hang":
                    Path(options.get("sign", os.devnull)).write_text(str(os.getpid()))
                    time.sleep(600)
        return super().estimate()


class Snoop(Echo):
    """Writes down what its process knows."""

    def estimate(self):
        known = [*sys.modules, *sys.argv, *os.environ.values(), str(os.getpid())]
        Path(self.briefing.agent.options["folder"], str(self.vehicle)).write_text("\n".join(known))
        return super().estimate()
