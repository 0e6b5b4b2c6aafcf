"""The built-in agents and link policies by name. Each is imported only when it is used."""

import pkgutil

from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Estimator
from cosim_protocol.settings import unknown_choice

AGENTS = {
    "kf-gnss": "cosim_agents.kalman.lone:KfGnss",
    "icp-ego": "cosim_agents.kalman.lone:IcpEgo",
    "icp": "cosim_agents.kalman.centralised:Icp",
    "icp-distributed": "cosim_agents.kalman.distributed:IcpDistributed",
    "share-position": "cosim_agents.share_position:SharePosition",
    "icp-mappo": "cosim_agents.icp_mappo.agent:IcpMappo",
    "icp-mappo-ego": "cosim_agents.icp_mappo.agent:IcpMappoEgo",
    "neural-icp": "cosim_agents.neural_icp.agent:NeuralIcp",
}
DEFAULT_AGENT = "neural-icp"

POLICIES = {
    "all": "cosim_agents.links.simple:All",
    "none": "cosim_agents.links.simple:Nobody",
    "nearest": "cosim_agents.links.simple:Nearest",
    "random": "cosim_agents.links.simple:Random",
    "mappo": "cosim_agents.links.mappo:Mappo",
    "makf-sr": "cosim_agents.links.makf_sr:MakfSr",
}


def built_in_agent(name: str) -> type[Estimator]:
    if name not in AGENTS:
        raise CosimError(f"The agent {unknown_choice(name, AGENTS)}")
    estimator: type[Estimator] = pkgutil.resolve_name(AGENTS[name])
    return estimator


def cooperating_agent(name: str) -> type[Estimator]:
    """For what trains a link policy beside it."""
    if (estimator := built_in_agent(name)).payload_format is None:
        raise CosimError(f"{name} uses no links. Name one that does, such as neural-icp")
    return estimator
