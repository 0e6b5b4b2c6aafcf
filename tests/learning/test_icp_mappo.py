from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from cosim.scenario_files import load_scenario
from cosim.simulator import Simulator
from cosim_agents.icp_mappo.agent import IcpMappo
from cosim_agents.icp_mappo.hearing import HEADER_BYTES
from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.loading import load_trace
from cosim_protocol.fleet import EMPTY, Inbox, Observations, Seats
from tests.learning.helpers import records, tamper
from tests.simulation import errors_m, positions_m


@cache
def town(steps=150):
    return load_trace(load_scenario(steps=steps).world)


def moved(trace, angle_deg=0.0, shift_m=0.0):
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    turn = np.array([[cos, sin], [-sin, cos]])
    outlines = [outline @ turn + shift_m for outline in trace.scene.buildings_m]
    return replace(
        trace,
        scene=Scene(trace.scene.poles_m @ turn + shift_m, outlines),
        position_m=trace.position_m @ turn + shift_m,
        velocity_mps=trace.velocity_mps @ turn,
        yaw_deg=trace.yaw_deg + angle_deg,
    )


def median_m(*arguments, **options):
    return np.nanmedian(errors_m(records(*arguments, **options)))


def delivered(change):
    return positions_m(records("icp-mappo", world=town(), alter=partial(tamper, change=change)))


def test_learning_and_cooperation_each_pay():
    agents = ("icp-mappo", "icp-mappo-ego", "icp-ego")
    together_m, alone_m, kalman_m = (median_m(agent, steps=400, runs=2) for agent in agents)
    assert together_m < 0.95 * alone_m < 0.95**2 * kalman_m


def test_without_links_it_is_the_ego_agent():
    silent = records("icp-mappo", "links.policy=none", steps=40)
    assert np.array_equal(positions_m(silent), positions_m(records("icp-mappo-ego", steps=40)))


@pytest.mark.parametrize("part", [np.s_[HEADER_BYTES:], np.s_[5:6]], ids=["state", "position"])
def test_changing_the_delivered_payloads_changes_the_estimates(part):
    def change(inbox):
        inbox.payloads[:, part] ^= 0x55
        return inbox

    plain, changed = delivered(lambda inbox: inbox), delivered(change)
    assert np.array_equal(plain[0], changed[0])  # Eq. 11: what arrives counts in the next step
    assert np.abs(plain - changed).mean() > 1e-3


def test_the_state_is_the_mean_of_its_own_and_those_heard():
    links, counts = [], []

    def note(inbox):
        links.extend(zip(inbox.receiver, inbox.sender, strict=True))
        return inbox

    class Checked(IcpMappo):
        def averaged(self, hidden, heard):
            expected, sent = hidden.copy(), self.sizes.sent
            for vehicle in range(len(hidden)):
                senders = [sender for receiver, sender in links if receiver == vehicle]
                expected[vehicle, :sent] = hidden[[vehicle, *senders], :sent].mean(axis=0)
            counts.append(len(links))
            links.clear()
            averaged = super().averaged(hidden, heard)
            np.testing.assert_allclose(averaged, expected, atol=0.5 / 127)
            return averaged

    scenario = load_scenario()
    simulator = Simulator(scenario, town(20))
    fleet = Checked(scenario.briefing(), simulator.seats)
    tamper(fleet, note)
    list(simulator.run(fleet))
    assert sum(counts) > 100


def test_a_payload_is_one_packet():
    packets = records("icp-mappo", steps=3)[-1].packets
    assert len(packets)
    assert not packets.packet.any()


def test_a_repeated_payload_counts_once():
    twice = delivered(lambda inbox: inbox[np.arange(len(inbox)).repeat(2)])
    assert np.array_equal(twice, delivered(lambda inbox: inbox))


def test_a_payload_of_another_size_is_ignored():
    def cut(inbox):
        payloads = inbox.payloads[:, :3].copy()
        return replace(inbox, size_bytes=np.full(len(inbox), 3), payloads=payloads)

    assert np.array_equal(delivered(cut), positions_m(records("icp-mappo-ego", world=town())))


def test_random_bytes_leave_it_near_the_truth():
    rng = np.random.default_rng(0)

    def scramble(inbox):
        payloads = rng.integers(256, size=inbox.payloads.shape, dtype=np.uint8)
        payloads[::5] = 255  # NaN
        return replace(inbox, payloads=payloads)

    found_m = np.linalg.norm(delivered(scramble)[:, 0] - town().position_m, axis=-1)
    assert np.isfinite(found_m).all()
    assert np.median(found_m) < 1


def test_the_origin_changes_nothing():
    far = records("icp-mappo", "links.policy=all", world=moved(town(), shift_m=5e6))
    near = records("icp-mappo", "links.policy=all", world=town())
    np.testing.assert_allclose(positions_m(far) - 5e6, positions_m(near), atol=0.02)


def test_the_streets_direction_changes_little():
    turned_m = median_m("icp-mappo", world=moved(town(), 30), runs=8)
    assert turned_m == pytest.approx(median_m("icp-mappo", world=town(), runs=8), rel=0.04)


def test_one_vehicle_alone_computes_what_it_does_in_a_batch_whatever_the_ids():
    scenario, vehicle = load_scenario(assignments=["links.policy=all"]), 3
    simulator = Simulator(scenario, town(60))
    seats = Seats(np.array([vehicle]), simulator.seats.seeds[:, [vehicle]])
    alone = IcpMappo(scenario.briefing(), seats)

    def copy_to_alone(inbox):
        own = inbox[inbox.receiver == vehicle]
        arrived.append(replace(own, receiver=0 * own.receiver, sender=own.sender + 4000))
        return inbox

    arrived = []
    fleet = IcpMappo(scenario.briefing(), simulator.seats)
    tamper(fleet, copy_to_alone)
    for record in simulator.run(fleet):
        columns = vars(record.observations).values()
        seen = Observations(
            *(each[:, [vehicle]] if np.ndim(each) > 1 else each for each in columns)
        )
        for ids, shift in ((seen.a2a_ids, 4000), (seen.neighbours, 4000), (seen.a2t_ids, 50_000)):
            ids[ids != EMPTY] += shift
        alone.observe(seen, Inbox.empty())
        while arrived:
            alone.receive(arrived.pop())
        expected_m = record.estimates.position_m[0, vehicle]
        np.testing.assert_allclose(alone.estimate().position_m[0, 0], expected_m, atol=1e-3)


@pytest.mark.parametrize(
    "assignments",
    [
        "world.poles=0",
        "world.vehicles=1",
        "world.step_s=0.1",
        "world.step_s=0.5",
        "channel.loss=0.5",
        "channel.delay_s=0.3",
        "channel.rounds=3",
        "channel.line_of_sight=false channel.reach_m=1000",
        "sensors.gnss_outage_share=0.3",
        "sensors.gnss_outlier_share=0.05",
        "sensors.gnss_drift_m=4 sensors.gnss_noise_m=0.5",
        "sensors.gnss_velocity_noise_mps=0.1",
        "sensors.missed_share=0.3",
        "sensors.gnss_noise_m=10",
        "sensors.gnss_noise_m=0.02",
        "sensors.a2a_noise_m=0.2",
        "sensors.a2t_noise_m=10",
        "sensors.a2a_noise_m=0.1 sensors.a2t_noise_m=0.1",
        "sensors.gnss_noise_m=30 sensors.a2a_noise_m=30 sensors.a2t_noise_m=30",
        "sensors.gnss_noise_m=8 sensors.a2a_noise_m=8 sensors.a2t_noise_m=8",
        "sensors.gnss_noise_m=0.3 sensors.a2a_noise_m=0.3 sensors.a2t_noise_m=0.3",
    ],
)
def test_in_other_conditions_it_keeps_up_with_a_lone_kalman_filter(assignments):
    learned_m, kalman_m = (
        median_m(agent, *assignments.split(), steps=300, runs=3)
        for agent in ("icp-mappo", "icp-ego")
    )
    assert learned_m < 1.05 * kalman_m


def test_a_vehicle_that_rejoins_elsewhere_starts_afresh():
    position_m = town().position_m.copy()
    position_m[60:70, 0] = np.nan
    position_m[70:, 0] += 3000
    found_m = errors_m(records("icp-mappo", world=replace(town(), position_m=position_m)))[:, 0, 0]
    assert np.isnan(found_m[60:70]).all()
    assert found_m[70:].max() < 8


def test_it_finds_itself_again_after_a_jump():
    position_m = town().position_m.copy()
    position_m[70:, 0] += 3000
    found_m = errors_m(records("icp-mappo", world=replace(town(), position_m=position_m)))[:, 0, 0]
    assert found_m[80:].max() < 8


def test_there_is_no_estimate_before_the_first_fix():
    found_m = errors_m(records("icp-mappo", "sensors.gnss_outage_times_s=[[0, 4]]", steps=60))
    assert np.isnan(found_m[:20]).all()
    assert np.median(found_m[40:]) < 1


@pytest.mark.reference
@pytest.mark.parametrize("angle_deg", [0, 30])
def test_on_the_recording_it_beats_icp_and_its_ego(reference_data, angle_deg):
    recording = load_trace(load_scenario(trace=reference_data / "town02-carla").world)
    together_m, alone_m, icp_m = (
        median_m(agent, world=moved(recording, angle_deg), runs=8)
        for agent in ("icp-mappo", "icp-mappo-ego", "icp")
    )
    assert together_m < min(icp_m, 0.95 * alone_m)
