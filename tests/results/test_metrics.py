"""Every metric, against the plainest way to work it out from the simulator's own records."""

import numpy as np
import pytest
from scipy import stats

from cosim.results import counting, recorder
from cosim.results.histogram import FINE, Histogram, exact_quantiles
from cosim.results.result import load_result
from cosim.results.statistics import mean_interval, paired_difference
from cosim_bridge.channel.packets import Fate, Packets
from cosim_protocol.fleet import EMPTY
from tests.results.helper import Chatty, record, scenario_with

GROUPS = {"left": [0, 1], "right": [2, 3, 4, 5]}
HARD = {
    "channel.loss": 0.1,
    "channel.model": "network",
    "links.price_schedule": [[12, 0.5]],
    "links.request_bytes": 20,
}
CHANNELS = {
    "direct": {"channel.loss": 0.1, "links.price_schedule": [[12, 0.5]]},
    "late": HARD | {"channel.delay_s": 0.3, "channel.rounds": 2},
}


class Broadcasting(Chatty):
    broadcast = True


@pytest.fixture(
    scope="module", params=[("direct", Chatty), ("late", Chatty), ("late", Broadcasting)]
)
def recorded(request, tmp_path_factory):
    channel, agent = request.param
    folder = tmp_path_factory.mktemp("result")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "BLOCK_STEPS", 7)
        scenario = scenario_with(CHANNELS[channel])
        _, witnessed = record(folder, scenario, [range(3), range(3, 5)], agent, groups=GROUPS)
    return load_result(folder), witnessed


def stacked(witnessed, of):
    """(T, R, ...) over the runs of all chunks."""
    return np.concatenate([[of(step) for step in records] for records, *_ in witnessed], axis=1)


def entry_of(result, group):
    return result.agents["a"]["groups"][group] if group else result.agents["a"]


def rows_of(table, group):
    return table.filter(np.array(table["group"].to_pylist()) == group).to_pydict()


@pytest.mark.parametrize("group", ["", *GROUPS])
def test_errors_consistency_and_cost(recorded, group):
    result, witnessed = recorded
    ids = GROUPS.get(group, slice(None))

    def of_group(of):
        return stacked(witnessed, of)[:, :, ids]

    present, errors = of_group(lambda s: s.observations.present), of_group(lambda s: s.error_m)
    given = errors[~np.isnan(errors)]
    miss = of_group(lambda s: s.estimates.position_m - s.frame.position_m)[~np.isnan(errors)]
    nees = np.einsum("li,ij,lj->l", miss, np.linalg.inv([[4, 1], [1, 5]]), miss)
    links = of_group(lambda s: s.links.sum(axis=2))
    price = stacked(witnessed, lambda s: s.observations.price_m)[..., None]
    available = of_group(lambda s: (s.observations.neighbours != EMPTY).sum(axis=2))
    moving = of_group(lambda s: np.hypot(*s.frame.velocity_mps.T) + 0 * s.observations.present)

    entry = entry_of(result, group)
    assert entry["median_error_m"] == pytest.approx(np.median(given), rel=1e-14)
    assert entry["p95_error_m"] == pytest.approx(np.percentile(given, 95), rel=1e-14)
    assert entry["missing_estimates"] == present.sum() - len(given) > 0
    expected = {
        "rmse_m": np.sqrt(np.mean(given**2)),
        "mean_error_m": given.mean(),
        "velocity_rmse_mps": np.sqrt(np.mean(moving[present] ** 2)),
        "vehicle_steps": present.sum(),
        "within_0.5_m": (given <= 0.5).sum() / present.sum(),
        "within_1_m": (given <= 1).sum() / present.sum(),
        "nees": nees.mean(),
        "coverage_95": np.mean(nees <= stats.chi2.ppf(0.95, 2)),
        "links_per_step": links.sum(axis=2).mean(),
        "available_links_per_step": available.sum(axis=2).mean(),
        "mean_cost_m": given.mean() + (links * price)[present].mean(),
    }
    assert {name: entry[name] for name in expected} == pytest.approx(expected, rel=1e-6)

    medians = np.nanmedian(errors, axis=(0, 2))
    assert rows_of(result.runs, group)["median_error_m"] == pytest.approx(medians, rel=1e-14)
    interval = stats.t.interval(0.95, 4, np.median(given), stats.sem(medians))
    assert entry["intervals"]["median_error_m"] == pytest.approx(interval)

    curve = rows_of(result.over_time, group)
    assert curve["time_s"] == pytest.approx(np.arange(30) * 0.2)
    assert curve["rmse_m"] == pytest.approx(np.sqrt(np.nanmean(errors**2, axis=(1, 2))))
    assert curve["links"] == pytest.approx(links.sum(axis=2).mean(axis=1))
    for step, median_m in enumerate(curve["median_error_m"]):
        below, above = (np.nanquantile(errors[step], 0.5, method=m) for m in ("lower", "higher"))
        assert below * 0.93 <= median_m <= above * 1.07
    cdf = rows_of(result.error_cdf, group)
    exact = np.quantile(given, cdf["share"], method="inverted_cdf")
    assert np.median(np.abs(cdf["error_m"] / exact - 1)) < 0.004


@pytest.mark.parametrize("group", ["", *GROUPS])
def test_traffic(recorded, group):
    result, witnessed = recorded
    ids = GROUPS.get(group, range(6))
    ledger = Packets.join(
        [
            booked
            for records, rest, _ in witnessed
            for booked in (*(s.packets for s in records), rest)
        ]
    )
    sent = ledger[np.isin(ledger.sender, ids)]
    received = ledger[np.isin(ledger.receiver, ids) & (ledger.fate == Fate.DELIVERED)]
    payloads = sent[~sent.request]
    latency_s = payloads.message_latency_s[np.isfinite(payloads.message_latency_s)]
    ages_s = [0.2 * age for *_, fleet in witnessed for vehicle, age in fleet.ages if vehicle in ids]

    entry = entry_of(result, group)
    expected = {
        "packets_sent": sent.paid.sum(),
        "bytes_sent": sent.size_bytes[sent.paid].sum(),
        "packets_received": len(received),
        "bytes_received": received.size_bytes.sum(),
        "packets_offered": len(sent),
        "delivery_ratio": np.mean(sent.fate[sent.fate != Fate.IN_FLIGHT] == Fate.DELIVERED),
        "messages_within_5ms": (latency_s <= 0.005).sum() / (payloads.packet == 0).sum(),
        "latency_p50_s": np.quantile(latency_s, 0.5, method="inverted_cdf"),
        "latency_p99_s": np.quantile(latency_s, 0.99, method="inverted_cdf"),
        "channel_load": stacked(witnessed, lambda s: s.load).mean(),
        "age_mean_s": np.mean(ages_s),
        "age_p95_s": np.quantile(ages_s, 0.95, method="inverted_cdf"),
    }
    assert {name: entry[name] for name in expected} == pytest.approx(expected)
    assert entry["fates"] == {fate.name.lower(): (sent.fate == fate).sum() for fate in Fate}
    assert entry["packets_offered"] == sum(
        entry[f"packets_{end}"] for end in ("delivered", "lost", "in_flight")
    )
    assert sum(rows_of(result.latencies, group)["messages"]) == len(latency_s)
    by_distance = rows_of(result.delivery, group)
    for middle_m, ratio in zip(by_distance["distance_m"], by_distance["delivery_ratio"]):  # noqa: B905
        there = sent[(np.abs(sent.distance_m - middle_m) < 5) & (sent.fate != Fate.IN_FLIGHT)]
        assert ratio == pytest.approx(np.mean(there.fate == Fate.DELIVERED))


def test_the_band_of_the_rmse_is_an_interval_over_runs(recorded):
    result, witnessed = recorded
    squares = np.nanmean(stacked(witnessed, lambda s: s.error_m) ** 2, axis=2)
    curve = rows_of(result.over_time, "")
    half = stats.t.ppf(0.975, 4) * stats.sem(squares, axis=1)
    assert np.square(curve["rmse_high_m"]) - np.square(curve["rmse_m"]) == pytest.approx(half)


def test_the_replay_is_the_first_run(recorded):
    result, [(records, *_), _] = recorded
    replay = result.replay("a", max_steps=25, every=3)
    assert replay.time_s == pytest.approx(np.arange(0, 25, 3) * 0.2)
    assert (len(replay.poles_m), [len(each) for each in replay.buildings_m]) == (4, [4])
    for frame, step in enumerate(records[:25:3]):
        np.testing.assert_array_equal(replay.true_m[frame], step.frame.position_m)
        np.testing.assert_array_equal(replay.estimated_m[frame], step.estimates.position_m[0])
        seen = step.observations
        for rows, ids in (
            (replay.seen_vehicles, seen.a2a_ids[0]),
            (replay.seen_poles, seen.a2t_ids[0]),
            (replay.links, np.where(step.links[0], seen.neighbours[0], EMPTY)),
        ):
            pairs = [[vehicle, other] for vehicle, row in enumerate(ids) for other in row]
            assert rows[rows[:, 0] == frame, 1:].tolist() == [p for p in pairs if p[1] != EMPTY]
    assert replay.covariance_m2[0, 0].tolist() == [[4, 1], [1, 5]]


def test_raw_tables_can_be_narrowed_to_runs(recorded):
    result, witnessed = recorded
    rows = result.table("estimates", "a", runs=[4])
    errors = stacked(witnessed, lambda s: s.error_m)[:, 4]
    np.testing.assert_allclose(rows["error_m"].to_numpy(), errors[rows["step"], rows["vehicle"]])
    assert len(rows) == 30 * 6 - 4
    fates = result.table("packets")["fate"].to_pylist()
    assert fates.count("random_loss") == result.agents["a"]["fates"]["random_loss"] > 0


def test_a_long_run_is_drawn_in_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "MAX_WINDOWS", 8)
    result, witnessed = record(tmp_path, scenario_with(), [range(2)])
    errors = stacked(witnessed, lambda s: s.error_m)
    rmse_m = [np.sqrt(np.nanmean(errors[start : start + 4] ** 2)) for start in range(0, 30, 4)]
    assert result.over_time["rmse_m"].to_pylist() == pytest.approx(rmse_m)


def test_a_centralised_agent_has_null_traffic_and_a_label(tmp_path):
    class Silent(Chatty):
        def offer(self, round_index):
            return None

    central = record(tmp_path / "1", scenario_with(), [[0]], Silent, centralised=True)[0].agents[
        "a"
    ]
    alone = record(tmp_path / "2", scenario_with(), [[0]], Silent)[0].agents["a"]
    for name in ("links_per_step", "packets_sent", "bytes_sent"):
        assert (central[name], alone[name]) == (None, 0)
    assert central["available_links_per_step"] == alone["available_links_per_step"] > 0
    assert [label.split(":")[0] for label in central["labels"]] == ["centralised"]
    assert (alone["labels"], alone["intervals"]) == ([], {})


@pytest.mark.parametrize(("request_bytes", "labels"), [(0, 1), (20, 0)])
def test_free_requests_are_labelled(tmp_path, request_bytes, labels):
    result, _ = record(tmp_path, scenario_with({"links.request_bytes": request_bytes}), [[0]])
    assert sum("free" in label for label in result.agents["a"]["labels"]) == labels


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("answer", [np.nan, np.inf, 1e200])
def test_absurd_estimates_never_look_good(tmp_path, answer):
    class Absurd(Chatty):
        def estimate(self):
            estimates = super().estimate()
            estimates.position_m[:] = answer
            estimates.covariance_m2 = np.zeros((*self.seats.shape, 2, 2))
            return estimates

    entry = record(tmp_path, scenario_with(), [range(2)], Absurd)[0].agents["a"]
    assert (entry["median_error_m"], entry["rmse_m"], entry["within_1_m"]) == (None, None, 0)
    assert not entry["coverage_95"]


@pytest.mark.parametrize("seed", range(20))
def test_quantiles_are_exact(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, rng.uniform(0.001, 5), rng.integers(1, 3000)).round(seed % 7)
    blocks = np.array_split(values, 5)
    histogram = sum((Histogram.of(FINE.keys(block)) for block in blocks), Histogram())
    shares = [0, 0.5, 0.95, 1]
    expected = np.quantile(values, shares)
    assert exact_quantiles(histogram, blocks, shares) == pytest.approx(expected, rel=1e-14)


def test_intervals_equal_scipys():
    a, b = np.random.default_rng(1).normal(size=(2, 12))
    assert mean_interval(a)[1:] == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval())
    found = paired_difference(dict(enumerate(a)), dict(enumerate(b[:10])))
    expected = stats.ttest_rel(a[:10], b[:10]).confidence_interval()
    assert (found.low, found.high, found.runs) == pytest.approx((*expected, 10))
