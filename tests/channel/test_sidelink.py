import numpy as np
import pytest

from cosim.dotted_keys import changed
from cosim.scenario import Scenario
from cosim_bridge.channel.packets import Fate
from cosim_bridge.channel.sidelink import path_loss
from cosim_protocol.errors import CosimError
from tests.channel.rigs import (
    PUBLISHED_DELIVERY,
    SIDELINK,
    Chatter,
    highway_delivery,
    ledger,
    share,
    standing,
    trace_of,
)

PAIR = [(0, 0), (100, 0)]


def sidelink(**settings):
    return SIDELINK | {f"channel.sidelink.{key}": value for key, value in settings.items()}


def ring(vehicles, steps):
    angle = np.arange(vehicles) * 2 * np.pi / vehicles
    return standing(60 * np.column_stack([np.cos(angle), np.sin(angle)]), steps)


@pytest.mark.parametrize("vehicles_per_km", [100, 300])
def test_highway_delivery_is_near_the_published(vehicles_per_km):
    found = highway_delivery(vehicles_per_km, steps=19, length_m=2400)
    for (density, _), published in PUBLISHED_DELIVERY.items():
        if density == vehicles_per_km:
            assert found == pytest.approx(published, abs=0.08)


@pytest.mark.parametrize(
    ("size_bytes", "snr_db", "error"), [(190, -1, 1), (190, 5, 0.55), (300, 8, 0.13), (190, 17, 0)]
)
def test_noise_follows_the_error_curve_on_the_bandwidth_taken(size_bytes, snr_db, error):
    noise_dbm = -174 + 9 + 10 * np.log10(1.8e6 * (1 if size_bytes <= 190 else 2))
    power_dbm = noise_dbm + snr_db + path_loss.urban_clear_db(100, 5.9) - 6
    settings = sidelink(power_dbm=power_dbm, shadowing=False, sensing_dbm=-150)
    packets, _ = ledger(standing(PAIR, 50), Chatter(size_bytes), settings, range(20))
    heard = packets[packets.fate != Fate.HALF_DUPLEX]
    assert set(heard.fate) <= {Fate.DELIVERED, Fate.NOISE}
    assert share(heard, Fate.NOISE) == pytest.approx(error, abs=0.03 if 0 < error < 1 else 0)


def test_a_building_hides_a_vehicle_that_is_heard_in_the_open():
    pair, wall = [(0, 0), (199, 0)], [[(40, -9), (50, -9), (50, 9), (40, 9)]]
    for buildings_m, fate in ([], Fate.DELIVERED), (wall, Fate.BELOW_SENSING):
        world = standing(pair, 1, buildings_m=buildings_m)
        assert share(ledger(world, Chatter(100), sidelink(shadowing=False))[0], fate) == 1


def test_a_vehicle_hears_nothing_in_a_slot_in_which_it_sends():
    # A step of one slot, which both must take.
    world = trace_of([PAIR] * 3, step_s=0.01)
    settings = sidelink(slot_s=0.01) | {"world.step_s": 0.01, "channel.deadline_s": 0.01}
    assert share(ledger(world, Chatter(100), settings)[0], Fate.HALF_DUPLEX) == 1


def test_what_does_not_fit_in_the_step_is_dropped_for_every_receiver_alike():
    packets, _ = ledger(
        ring(5, 60), Chatter(300), sidelink(slot_s=0.01) | {"channel.packet_bytes": 30}
    )
    assert share(packets, Fate.QUEUE_DROP) == 0.5  # 4 × 10 packets for 20 slots
    for receiver in range(5):
        own = packets[packets.receiver == receiver]
        assert share(own, Fate.QUEUE_DROP) == pytest.approx(0.5, abs=0.1)


def test_a_broadcast_is_one_transmission_for_all():
    packets, load = ledger(ring(8, 1), Chatter(500, broadcast=True), sidelink(shadowing=False))
    assert packets.paid.sum() == 8 * 2
    assert load.item() == 8 * (2 + 2) / 800
    heard = packets[packets.fate == Fate.DELIVERED]
    assert len(set(zip(heard.sender, heard.packet, heard.latency_s, strict=True))) == 8 * 2


@pytest.mark.parametrize(("keep_probability", "mean_steps"), [(0, 10), (0.8, 50)])
def test_a_reservation_lasts_until_it_is_not_kept(keep_probability, mean_steps):
    settings = sidelink(keep_probability=keep_probability)
    packets, _ = ledger(standing(PAIR, 300), Chatter(100), settings, range(20))
    latency_s = packets.latency_s[packets.sender == 0].reshape(300, 20)
    assert np.nanmax(latency_s) == 0.1
    moves = np.abs(np.diff(latency_s, axis=0)) > 0
    assert 1 / moves.mean() == pytest.approx(mean_steps, rel=0.2)


def test_collisions_queueing_and_load_grow_with_the_fleet():
    figures = []
    for vehicles in 6, 14, 22:
        packets, load = ledger(ring(vehicles, 40), Chatter(300), SIDELINK, range(3))
        figures.append((share(packets, Fate.COLLISION), np.nanmean(packets.latency_s), load.mean()))
    assert (np.diff(figures, axis=0) > 0).all()
    assert figures[0][0] < 0.02
    assert figures[-1][2] > 0.75


def test_sensing_avoids_most_collisions():
    world, fleet = ring(12, 60), Chatter(300)
    sensing = share(ledger(world, fleet, sidelink(shadowing=False), range(3))[0], Fate.COLLISION)
    # One transmission meets each of the other 120 with a chance of one in 200 resources.
    assert sensing < 0.25 * (1 - (1 - 1 / 200) ** 120)


def test_a_later_round_is_not_sent_before_it_is_offered():
    settings = sidelink(window_s=0.02) | {"channel.rounds": 3}
    packets, _ = ledger(ring(4, 30), Chatter(100, broadcast=True), settings)
    assert (packets.offered_s[packets.round > 0] > 0).all()
    assert np.nanmin(packets.latency_s) >= 0.001


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"channel.packet_bytes": 800}, "must not exceed what a sidelink slot carries"),
        (sidelink(path_loss="winner"), "did you mean 'winner-b1'"),
        (sidelink(error_curve=[[0, 0.5], [2, 0.9]]), "SINR must rise"),
    ],
)
def test_impossible_settings_are_refused(change, message):
    with pytest.raises(CosimError, match=message):
        changed(Scenario(), SIDELINK | change)
