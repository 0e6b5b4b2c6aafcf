from dataclasses import replace

import numpy as np
import pytest

from cosim_bridge.worlds.base import Scene
from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_protocol.errors import CosimError
from cosim_protocol.fleet import Inbox
from tests.simulation import coverage, errors_m, median_m, positions_m, simulate

KALMAN = ["kf-gnss", "icp-ego", "icp", "icp-distributed"]
COOPERATING = ["icp-distributed", "neural-icp"]
SHORT = "world.steps=150"


def tampering(change):
    def alter(fleet):
        receive = fleet.receive
        fleet.receive = lambda inbox: receive(change(inbox))

    return alter


@pytest.mark.parametrize("agent", [*KALMAN, "neural-icp"])
def test_a_vehicle_that_comes_back_starts_afresh(agent):
    trace = load_trace(WorldSettings(steps=80))
    position_m = trace.position_m.copy()
    position_m[40:42, 3] = np.nan
    position_m[42:, 3] = trace.position_m[42:, 7] + 6
    records = simulate(agent, trace=replace(trace, position_m=position_m))
    assert np.isnan(positions_m(records)[40:42, 0, 3]).all()
    assert np.isnan(errors_m(records)).sum() == 2
    assert np.nanmax(errors_m(records)[42:]) < 6


@pytest.mark.parametrize("agent", KALMAN)
def test_the_origin_does_not_matter(agent):
    trace = load_trace(WorldSettings(steps=60))
    far_m = np.array([500e3, 5400e3])
    scene = Scene(trace.scene.poles_m + far_m, [b + far_m for b in trace.scene.buildings_m])
    far = replace(trace, scene=scene, position_m=trace.position_m + far_m)
    here_m, there_m = (errors_m(simulate(agent, trace=each)) for each in (trace, far))
    np.testing.assert_allclose(here_m, there_m, atol=1e-3)


@pytest.mark.parametrize("agent", KALMAN)
def test_outliers_are_rejected(agent):
    sharp = (SHORT, "sensors.gnss_noise_m=0.5")
    clean_m = errors_m(simulate(agent, *sharp))[10:]
    hit_m = errors_m(simulate(agent, *sharp, "sensors.gnss_outlier_share=0.05"))[10:]
    assert np.sqrt(np.mean(hit_m**2)) < 1.25 * np.sqrt(np.mean(clean_m**2))


def test_cooperation_locates_a_vehicle_that_never_has_a_fix():
    trace = load_trace(WorldSettings(steps=60))
    watched = np.argmax((simulate("kf-gnss", trace=trace)[0].observations.a2a_ids[0] >= 0).sum(-1))

    def blind(fleet):
        observe = fleet.observe

        def without_fix(observations, late):
            observations.gnss_m[:, watched] = np.nan
            observe(observations, late)

        fleet.observe = without_fix

    assert np.isnan(errors_m(simulate("icp-ego", trace=trace, alter=blind))[:, 0, watched]).all()
    for agent in ("icp", *COOPERATING):
        assert np.median(errors_m(simulate(agent, trace=trace, alter=blind))[:, 0, watched]) < 1.5


@pytest.mark.parametrize("agent", COOPERATING)
def test_repeated_payloads_change_nothing(agent):
    twice = tampering(lambda inbox: Inbox.join([inbox, inbox]))
    once, repeated = (simulate(agent, "world.steps=40", alter=alter) for alter in (None, twice))
    np.testing.assert_allclose(positions_m(once), positions_m(repeated), atol=1e-5, rtol=0)


@pytest.mark.parametrize("agent", COOPERATING)
def test_cut_off_payloads_are_ignored(agent):
    cut = tampering(lambda inbox: replace(inbox, size_bytes=np.minimum(inbox.size_bytes, 20)))
    unheard = simulate(agent, "world.steps=40", "links.policy=none")
    records = simulate(agent, "world.steps=40", alter=cut)
    np.testing.assert_allclose(positions_m(records), positions_m(unheard), atol=1e-5, rtol=0)


@pytest.mark.parametrize("fault", ["channel.loss=0.5", "channel.delay_s=0.5"])
@pytest.mark.parametrize("scenario", ["town02", "urban"])
def test_a_bad_channel_is_still_better_than_none(scenario, fault):
    alone = simulate("icp-ego", SHORT, scenario=scenario)
    together = simulate("icp-distributed", SHORT, fault, scenario=scenario)
    assert median_m(together) < median_m(alone)


def test_a_payload_is_one_packet_however_many_poles_are_in_sight():
    for agent in COOPERATING:
        records = simulate(agent, "world.steps=5", "world.poles=1500")
        assert records[0].observations.a2t_ids.shape[2] > 100
        assert all(len(r.packets) and (r.packets.packet == 0).all() for r in records)


def test_a_small_map_keeps_most_of_the_accuracy():
    whole, small = (
        simulate("icp-distributed", "world.steps=400", f"agent.map_poles={n}") for n in (96, 24)
    )
    assert median_m(whole) < median_m(small) < 1.1 * median_m(whole)
    assert 0.9 < coverage(small) < 0.99


@pytest.mark.parametrize("step_s", [0.05, 0.1, 0.5])
def test_ellipses_are_honest_at_other_steps(step_s):
    assert 0.9 < coverage(simulate("icp", "world.steps=500", f"world.step_s={step_s}")) < 0.99


def test_a_packet_too_small_for_detections_is_refused():
    with pytest.raises(CosimError, match="packet_bytes to at least 172"):
        simulate("neural-icp", "world.steps=2", "channel.packet_bytes=150")


@pytest.mark.parametrize("noise_m", [0.2, 0.5])
def test_a_hard_brake_is_not_taken_for_outliers(noise_m):
    sharp = ("world.steps=300", f"sensors.gnss_noise_m={noise_m}")
    clean_m = errors_m(simulate("kf-gnss", *sharp))[10:]
    hit_m = errors_m(simulate("kf-gnss", *sharp, "sensors.gnss_outlier_share=0.01"))[10:]
    assert np.sqrt(np.mean(hit_m**2)) < 1.1 * np.sqrt(np.mean(clean_m**2))


@pytest.mark.parametrize("step_s", [0.5, 1, 2])
def test_a_gnss_velocity_helps_at_long_steps_too(step_s):
    slow = ("world.steps=150", f"world.step_s={step_s}")
    measured = simulate("icp", *slow, "sensors.gnss_velocity_noise_mps=0.1")
    assert median_m(measured) < median_m(simulate("icp", *slow))
    assert 0.9 < coverage(measured) < 0.99
