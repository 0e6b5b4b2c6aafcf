"""Connects an agent to a bridge, and serves run after run until the bridge says stop."""

import sys
import traceback
from collections.abc import Callable
from contextlib import closing
from functools import partial

from cosim_protocol.agent import Agent, AgentDriver
from cosim_protocol.codec import Message
from cosim_protocol.connection import Access, BridgeEnded, Connection
from cosim_protocol.errors import CosimError
from cosim_protocol.estimator_driver import EstimatorDriver
from cosim_protocol.fleet import Estimator
from cosim_protocol.messages import MAX_REASON, PROTOCOL, Start, Vacancies

AgentClass = type[Agent] | type[Estimator]


def serve(agent_class: AgentClass, address: str | None = None, name: str | None = None) -> None:
    """The whole of an agent's script. The `COSIM_*` variables say where the bridge is."""
    try:
        take_part(agent_class, Access.from_environment(address), name or agent_class.__name__)
    except CosimError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def take_part(agent_class: AgentClass, access: Access, name: str) -> None:
    """Like `serve`, but faults are raised."""
    driver_for: Callable[[Start], AgentDriver | EstimatorDriver]
    if issubclass(agent_class, Agent):
        driver_for = partial(AgentDriver, agent_class)
    else:
        driver_for = partial(EstimatorDriver, agent_class)
    hello = {
        "type": "hello",
        "protocol": PROTOCOL,
        "name": name,
        "payload_format": agent_class.payload_format,
        "centralised": is_centralised(agent_class),
        "seat": access.seat,
        "secret": access.secret,
    }
    with closing(Connection(access)) as connection:
        connection.send(hello)
        try:
            _answer_until_stopped(connection, driver_for)
        except BaseException as error:
            connection.send({"type": "leave", "reason": describe(error)})
            raise


def vacancies(access: Access) -> Vacancies:
    with closing(Connection(access)) as connection:
        connection.send({"type": "inquiry", "secret": access.secret})
        message = connection.receive()
    if message["type"] == "error":
        raise _refused(message)
    return Vacancies.model_validate(message, extra="ignore")


def is_centralised(agent_class: AgentClass) -> bool:
    return issubclass(agent_class, Estimator) and agent_class.centralised


def describe(error: BaseException) -> str:
    """What a user needs to know of a fault, short enough for a `leave`."""
    if isinstance(error, CosimError):
        return str(error)[:MAX_REASON]
    if isinstance(error, KeyboardInterrupt):
        return "it was interrupted"
    what = "".join(traceback.format_exception_only(error))[: MAX_REASON // 2].strip()
    where = "".join(traceback.format_tb(error.__traceback__, limit=-4)).rstrip()
    return f"{what}\n{where[1 - MAX_REASON // 2 :]}"


def _answer_until_stopped(
    connection: Connection, driver_for: Callable[[Start], AgentDriver | EstimatorDriver]
) -> None:
    while True:
        message = connection.receive()
        match message["type"]:
            case "start":
                driver = driver_for(Start.model_validate(message, extra="ignore"))
            case "observation" | "delivery":
                for answer in driver.answer(message):
                    connection.send(answer)
            # An answer is out of turn if it came after its timeout; the vehicle then rejoins.
            case "error" if message["code"] != "out_of_turn":
                raise _refused(message)
            case "stop":
                if message["failure"]:
                    raise BridgeEnded(f"The run was cut short: {message['failure']}")
                return


def _refused(error: Message) -> CosimError:
    return CosimError(f"The bridge refused a message ({error['code']}): {error['reason']}")
