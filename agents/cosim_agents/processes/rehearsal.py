"""A few made-up steps, so that whatever an agent loads or compiles is there before the fork."""

import sys

from numba.core import event

from cosim_protocol.briefing import AgentOptions, Briefing, LinkOptions, NominalSensors
from cosim_protocol.codec import Message
from cosim_protocol.estimator_driver import EstimatorDriver
from cosim_protocol.fleet import Estimator
from cosim_protocol.messages import PROTOCOL, Start

_TYPICAL = Briefing(
    step_s=0.2,
    rounds=1,
    packet_bytes=300,
    sensors=NominalSensors(),
    agent=AgentOptions(),
    links=LinkOptions(),
)


class _CompilingNotice(event.Listener):
    """Explains the wait, if a kernel turns out not to be on disk yet."""

    is_said = False

    def on_start(self, _: event.Event) -> None:
        if not _CompilingNotice.is_said:
            print(
                "Compiling the agent, once. This takes up to a minute.", file=sys.stderr, flush=True
            )
        _CompilingNotice.is_said = True

    def on_end(self, _: event.Event) -> None:
        pass


def rehearse(estimator_class: type[Estimator], briefing: Briefing | None) -> None:
    with event.install_listener("numba:compile", _CompilingNotice()):
        _play(estimator_class, briefing or _TYPICAL)


def _play(estimator_class: type[Estimator], briefing: Briefing) -> None:
    """Vehicle 0 sees a pole and vehicle 1, which echoes its payloads."""
    start = Start(type="start", protocol=PROTOCOL, vehicles=(0,), seeds=(0,), briefing=briefing)
    driver = EstimatorDriver(estimator_class, start)
    format = estimator_class.payload_format
    others = () if estimator_class.centralised else (1,)
    for step in range(2):
        observation = {
            "type": "observation",
            "reply": "offer" if format else "estimate",
            "joined": step == 0,
            "gnss_m": (0.0, 0.0),
            "gnss_velocity_mps": None,
            "a2a_ids": others,
            "a2a_m": ((1.0, 0.0),) * len(others),
            "a2t_ids": (0,),
            "a2t_m": ((0.0, 1.0),),
            "neighbours": others,
            "neighbour_formats": (format,) * len(others),
            "price_m": 0.0,
            "late": (),
            "remaining": 0,
        }
        (answer,) = driver.answer({"vehicle": 0, "step": step} | observation)
        while answer["type"] == "offer":
            echo: Message = {"sender": 1, "sent_step": step, "format": format}
            delivery = {
                "type": "delivery",
                "reply": "offer" if answer["round"] + 1 < briefing.rounds else "estimate",
                "payloads": [echo | {"data": answer["data"]}] if "data" in answer else [],
            }
            (answer,) = driver.answer(answer | delivery)
