import struct
from dataclasses import replace

import numpy as np
import pytest

from cosim_protocol import position_payload
from cosim_protocol.fleet import Inbox
from tests.simulation import coverage, errors_m, median_m, positions_m, simulate

SHORT = "world.steps=30"


def doubles(*numbers):
    return struct.pack("<5d", *numbers)


MALFORMED = [
    b"",
    doubles(1, 2, 4, 0, 4)[:39],
    doubles(1, 2, 4, 0, 4) + b"\0",
    doubles(np.nan, 2, 4, 0, 4),
    doubles(1, 2, np.inf, 0, 4),
    doubles(1e300, 2, 4, 0, 4),
    doubles(1, 2, -4, 0, -4),
    doubles(1, 2, 4, 5, 4),
    doubles(1, 2, 0, 0, 0),
]


def test_the_format_is_five_little_endian_doubles():
    position_m, covariance_m2 = [512_345.125, -5_432_100.5], [[4, -1], [-1, 9]]
    data = bytes.fromhex(
        "0000008064451f41 00000020c9b854c1 0000000000001040 000000000000f0bf 0000000000002240"
    )
    assert (
        data == doubles(*position_m, 4, -1, 9) == position_payload.pack(position_m, covariance_m2)
    )
    assert [each.tolist() for each in position_payload.unpack(data)] == [position_m, covariance_m2]


@pytest.mark.parametrize("data", MALFORMED)
def test_a_malformed_payload_is_none(data):
    assert position_payload.unpack(data) is None


@pytest.mark.parametrize(
    ("scenario", "steps", "runs", "most_ratio"),
    [("town02", 150, 4, 0.97), ("urban", 150, 8, 0.8)],
)
def test_it_beats_a_lone_vehicle_and_knows_its_error(scenario, steps, runs, most_ratio):
    alone, sharing = (
        simulate(agent, f"world.steps={steps}", scenario=scenario, runs=range(runs))
        for agent in ("icp-ego", "share-position")
    )
    assert median_m(sharing) < most_ratio * median_m(alone)
    assert 0.9 <= coverage(sharing) <= 0.99
    assert np.isnan(errors_m(sharing)).sum() <= np.isnan(errors_m(alone)).sum()


def test_a_common_drift_is_not_averaged_away():
    # Many short runs, since each has but one common drift.
    common = "world.steps=20", "sensors.gnss_common_share=0.8"
    records = simulate("share-position", *common, scenario="urban", runs=range(150))
    assert 0.92 <= coverage(records) <= 0.98


def tampering(change):
    def alter(fleet):
        receive = fleet.receive
        fleet.receive = lambda inbox: receive(change(inbox))

    return alter


def holding(data):
    def change(inbox):
        payloads = np.tile(np.frombuffer(data, np.uint8), (len(inbox), 1))
        return replace(inbox, payloads=payloads, size_bytes=np.full(len(inbox), len(data)))

    return change


def test_fusion_equals_the_textbook_update_for_any_covariance():
    stretched_m2, inboxes = np.array([[9, 5], [5, 4]]), []

    def stretch(inbox):
        position_m, _ = position_payload.unpack_rows(inbox.payloads, inbox.size_bytes)
        payloads = position_payload.pack_rows(position_m, stretched_m2[None])
        inboxes.append(inbox)
        return replace(inbox, payloads=payloads)

    alone = simulate("icp-ego", SHORT)[-1].estimates
    record = simulate("share-position", SHORT, alter=tampering(stretch))[-1]
    seen, inbox = record.observations, inboxes[-1]
    assert len(inbox) > 10
    for vehicle in range(20):
        mean_m, covariance_m2 = alone.position_m[0, vehicle], alone.covariance_m2[0, vehicle]
        for sender in inbox.sender[inbox.receiver == vehicle]:
            (apart_m,) = seen.a2a_m[0, vehicle, seen.a2a_ids[0, vehicle] == sender]
            gain = covariance_m2 @ np.linalg.inv(covariance_m2 + stretched_m2 + 4 * np.eye(2))
            mean_m = mean_m + gain @ (alone.position_m[0, sender] + apart_m - mean_m)
            covariance_m2 = covariance_m2 - gain @ covariance_m2
        np.testing.assert_allclose(record.estimates.position_m[0, vehicle], mean_m)
        np.testing.assert_allclose(record.estimates.covariance_m2[0, vehicle], covariance_m2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("data", [*MALFORMED, doubles(9000, 9000, 0.01, 0, 0.01)])
def test_malformed_or_far_off_payloads_change_nothing(data):
    tampered = simulate("share-position", SHORT, alter=tampering(holding(data)))
    np.testing.assert_array_equal(positions_m(tampered), positions_m(simulate("icp-ego", SHORT)))


@pytest.mark.parametrize("change", ["channel.delay_s=0.5", "channel.loss=1", "links.policy=none"])
def test_with_only_late_or_no_payloads_it_is_a_lone_vehicle(change):
    sharing, alone = (simulate(agent, SHORT, change) for agent in ("share-position", "icp-ego"))
    np.testing.assert_array_equal(positions_m(sharing), positions_m(alone))


def test_a_repeated_payload_counts_once():
    twice = simulate("share-position", SHORT, alter=tampering(lambda box: Inbox.join([box, box])))
    np.testing.assert_array_equal(
        positions_m(twice), positions_m(simulate("share-position", SHORT))
    )


def test_a_vehicle_without_a_fix_is_placed_by_a_neighbour():
    half_blind = SHORT, "sensors.gnss_outage_share=0.5", "sensors.gnss_outage_s=1000"
    alone, sharing = (
        simulate(a, *half_blind, runs=range(4)) for a in ("icp-ego", "share-position")
    )
    placed = np.isnan(errors_m(alone)) & np.isfinite(errors_m(sharing))
    assert placed.sum() > 300
    assert np.median(errors_m(sharing)[placed]) < 3


def test_a_run_is_the_same_alone_as_among_others():
    alone, among = (
        positions_m(simulate("share-position", SHORT, scenario="urban", runs=runs))
        for runs in ([5], [4, 5])
    )
    np.testing.assert_array_equal(alone[:, 0], among[:, 1])
