from dataclasses import replace

import numpy as np
import pytest
import torch

from cosim.scenario_files import load_scenario
from cosim.training.episodes import Episode
from cosim.training.neural_icp import record, unroll
from cosim.training.torch_layers import TorchLayers
from cosim_agents.neural_icp.features import FEATURES, PARTS
from cosim_agents.neural_icp.front_end import STATE_SIZE
from cosim_agents.neural_icp.network import KIND, shapes_of
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_protocol.errors import CosimError
from tests.simulation import coverage, errors_m, median_m, positions_m, simulate

TURN = np.array([[0.8, 0.6], [-0.6, 0.8]])  # by 37°
FAR_M = np.array([500e3, -500e3])


def test_it_beats_centralised_icp_in_a_town_that_training_never_saw():
    ours, theirs = (
        simulate(a, "world.steps=300", scenario="town10") for a in ("neural-icp", "icp")
    )
    assert median_m(ours) < 0.9 * median_m(theirs)
    assert 0.9 < coverage(ours) < 0.98


@pytest.mark.parametrize(
    "hardship",
    [
        ["world.poles=0"],
        ["world.vehicles=1"],
        ["channel.loss=0.5"],
        ["channel.delay_s=0.5"],
        ["world.step_s=0.1"],
        ["sensors.gnss_noise_m=20"],
        ["sensors.gnss_velocity_noise_mps=0.1"],
        ["sensors.gnss_outage_times_s=[[20, 30]]"],
        *([f"sensors.{sensor}_noise_m={n}" for sensor in ("gnss", "a2a", "a2t")] for n in (1, 4)),
    ],
    ids=lambda hardship: hardship[0],
)
def test_it_is_no_worse_than_a_lone_filter(hardship):
    ours, alone = (simulate(a, "world.steps=250", *hardship) for a in ("neural-icp", "icp-ego"))
    assert median_m(ours) < median_m(alone)


def test_with_sensors_far_finer_than_in_training_it_is_its_bayesian_filter():
    fine = ("world.steps=30", "sensors.gnss_noise_m=0.02")
    ours, bayesian = (simulate(agent, *fine) for agent in ("neural-icp", "icp-distributed"))
    np.testing.assert_allclose(positions_m(ours), positions_m(bayesian), atol=1e-6, rtol=0)


def test_turning_and_moving_every_measurement_turns_and_moves_the_estimates():
    def elsewhere(fleet):
        observe = fleet.observe
        fleet.observe = lambda seen, late: observe(
            replace(
                seen,
                gnss_m=seen.gnss_m @ TURN + FAR_M,
                a2a_m=seen.a2a_m @ TURN,
                a2t_m=seen.a2t_m @ TURN,
            ),
            late,
        )

    here, there = (simulate("neural-icp", "world.steps=120", alter=a) for a in (None, elsewhere))
    apart_m = np.linalg.norm(positions_m(here) @ TURN + FAR_M - positions_m(there), axis=-1)
    assert np.percentile(apart_m, 90) < 0.02


def test_renumbering_the_poles_changes_nothing_that_matters():
    trace = load_trace(WorldSettings(steps=120))

    def renumbered(fleet):
        observe = fleet.observe
        fleet.observe = lambda seen, late: observe(
            replace(seen, a2t_ids=np.where(seen.a2t_ids < 0, -1, seen.a2t_ids * 7 + 1000)), late
        )

    before, after = (simulate("neural-icp", trace=trace, alter=a) for a in (None, renumbered))
    assert median_m(after) == pytest.approx(median_m(before), rel=0.02)


def test_the_delivered_lstm_states_change_the_estimates():
    def negated(fleet):
        def receive(inbox, receive=fleet.receive):
            inbox.payloads[:, :STATE_SIZE] = ~inbox.payloads[:, :STATE_SIZE]
            receive(inbox)

        fleet.receive = receive

    true, altered = (simulate("neural-icp", "world.steps=30", alter=a) for a in (None, negated))
    assert np.abs(positions_m(true) - positions_m(altered)).max() > 1e-3


def test_training_computes_what_the_agent_does():
    scenario = load_scenario(steps=30)
    episode = Episode(scenario, load_trace(scenario.world), [], varied=False)
    recording = record(episode, np.random.default_rng(0))  # with this seed, all links are used
    state = (torch.zeros(20, STATE_SIZE),) * 2
    features = torch.from_numpy(recording.features).float()
    layers = TorchLayers.load(KIND, None, shapes_of)
    correction, _ = unroll(layers, features, recording.links, state)
    left = recording.targets[..., :2] - correction.position.detach().numpy().reshape(30, 20, 2)

    bayesian_m = errors_m(simulate("icp-distributed", "world.steps=30"))[:, 0]
    scale_m = bayesian_m / np.linalg.norm(recording.targets[..., :2], axis=-1)
    agent_m = errors_m(simulate("neural-icp", "world.steps=30"))[:, 0]
    np.testing.assert_allclose(np.linalg.norm(left, axis=-1) * scale_m, agent_m, atol=5e-3)


def test_the_parts_do_not_overlap():
    columns = np.concatenate(list(PARTS.values()))
    assert len(set(columns)) == len(columns)
    assert columns.max() == FEATURES - 1


def test_an_unknown_part_is_refused():
    with pytest.raises(CosimError, match="did you mean 'trails'"):
        simulate("neural-icp", "world.steps=2", "agent.options.without=trail")


@pytest.mark.reference
def test_on_a_real_recording(reference_data):
    trace = load_trace(WorldSettings(trace=reference_data / "town02-carla"))
    ours, theirs = (simulate(a, trace=trace, runs=range(4)) for a in ("neural-icp", "icp"))
    assert median_m(ours) <= 0.36
    assert np.mean(errors_m(ours) ** 2) < np.mean(errors_m(theirs) ** 2)
    assert np.percentile(errors_m(ours), 95) < np.percentile(errors_m(theirs), 95)
    assert 0.9 <= coverage(ours) <= 0.98

    lanes = f"agent.lanes='{reference_data / 'maps/Town02.xodr'}'"
    assert median_m(simulate("neural-icp", lanes, trace=trace, runs=range(4))) <= 0.31

    scene = trace.scene
    moved = replace(
        trace,
        scene=Scene(scene.poles_m @ TURN + FAR_M, [b @ TURN + FAR_M for b in scene.buildings_m]),
        position_m=trace.position_m @ TURN + FAR_M,
        velocity_mps=trace.velocity_mps @ TURN,
        yaw_deg=trace.yaw_deg + np.degrees(np.arctan2(0.6, 0.8)),
    )
    elsewhere = simulate("neural-icp", trace=moved, runs=range(4))
    assert median_m(elsewhere) == pytest.approx(median_m(ours), rel=0.03)


@pytest.mark.parametrize(
    "hardship",
    [
        ["world.poles=0", "sensors.gnss_outage_times_s=[[10, 25]]"],
        ["sensors.gnss_velocity_noise_mps=0.1"],
    ],
    ids=["a long outage", "a measured velocity"],
)
def test_its_velocity_is_no_worse_than_its_filters(hardship):
    def square_error(agent):
        records = simulate(agent, "world.steps=140", *hardship)[10:]
        return np.mean([(r.estimates.velocity_mps - r.frame.velocity_mps) ** 2 for r in records])

    assert square_error("neural-icp") < 1.05 * square_error("icp-distributed")


def test_its_ellipse_allows_for_a_map_that_poor_gnss_has_misplaced():
    poor = ("world.steps=100", "sensors.gnss_noise_m=15")
    assert coverage(simulate("neural-icp", *poor, runs=range(4))) > 0.9
