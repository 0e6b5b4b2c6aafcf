import re

import numpy as np
import pytest

from cosim.scenario_files import BUILT_IN, load_scenario, to_toml
from cosim_protocol.errors import CosimError

CLEAN = 'seed = 3\n[sensors]\nrange_m = 50.5\n[agent]\nname = "icp"\n'


def test_town02_is_the_papers():
    scenario = load_scenario()
    sensors = scenario.sensors
    assert (sensors.gnss_noise_m, sensors.a2a_noise_m, sensors.a2t_noise_m) == (2, 2, 2)
    assert (sensors.range_m, scenario.channel.reach_m, scenario.world.step_s) == (70, 70, 0.2)


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_resolved_scenario_reads_back_the_same(name, tmp_path):
    areas = "sensors.gnss_outage_areas=[{x_m=1, y_m=2, radius_m=3}]"
    scenario = load_scenario(name, [areas, "agent.weights=w", "agent.options.gain=2", "name=007"])
    (tmp_path / "copy.toml").write_text(to_toml(scenario))
    assert load_scenario(tmp_path / "copy.toml") == scenario


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("sensor.range_m=3", "'sensor.range_m' is not a key; did you mean 'sensors.range_m'"),
        ("sensors.rnage_m=3", "did you mean 'sensors.range_m'"),
        ("loss=0.1", "did you mean 'channel.loss'"),
        ("links.policy=neerest", "links.policy: 'neerest' is unknown; did you mean 'nearest'"),
        ("channel.loss=1.5", "channel.loss cannot be 1.5"),
        ("sensors.range_m=nan", "sensors.range_m cannot be nan"),
        ("sensors.range_m=1,5", "sensors.range_m cannot be '1,5'"),
        ("world.vehicles=true", "world.vehicles: must be a number"),
        ("world.vehicles=1000000", "less than or equal to 5000"),
        ("channel.deadline_s=1", "must not exceed world.step_s"),
        ("world=3", "'world' is a table"),
        ("range", "not KEY=VALUE"),
    ],
)
def test_mistakes_are_named(assignment, message):
    with pytest.raises(CosimError, match=re.escape(message)):
        load_scenario("town02", [assignment])


def test_a_misspelt_scenario_gets_the_nearest_name():
    with pytest.raises(CosimError, match="did you mean 'urban'"):
        load_scenario("urbna")


@pytest.mark.parametrize(
    "text", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), f"# Ångström\n\n{CLEAN}\n\n".rstrip()]
)
def test_files_as_editors_save_them(text, tmp_path):
    (tmp_path / "mine.toml").write_bytes(text.encode())
    expected = ["name=mine", "seed=3", "sensors.range_m=50.5", "agent.name=icp"]
    assert load_scenario(tmp_path / "mine.toml") == load_scenario("town02", expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (CLEAN.replace("50.5", "50,5").encode(), "line 3"),
        (CLEAN.replace("sensors", "Sensors").encode(), "did you mean 'sensors.range_m'"),
        (b"[sensor]\n", "'sensor' is not a key"),
        (b"", "sets no key"),
        (b"#" * 2_000_000, "limit"),
    ],
    ids=range(6),
)
def test_broken_files_are_named_with_the_cause(content, message, tmp_path):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(CosimError, match=f"mine.toml.*{message}"):
        load_scenario(tmp_path / "mine.toml")


def test_a_file_builds_on_its_base_and_its_paths_start_beside_it(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "urban"\nworld.trace = "t"\nchannel.loss = 0.1')
    scenario = load_scenario(tmp_path / "mine.toml", ["channel.loss=0.2"])
    assert (scenario.channel.model, scenario.channel.loss) == ("sidelink", 0.2)
    assert scenario.world.trace == tmp_path / "t"


def test_the_price_follows_its_schedule_and_the_load():
    changes = ["links.price=1", "links.price_schedule=[[9, 3], [5, 2]]", "links.price_per_load=10"]
    links = load_scenario("town02", changes).links
    assert [links.price_at(step, np.array(0.5)) for step in (4, 5, 8, 9)] == [6, 7, 7, 8]


def test_the_briefing_holds_nothing_of_the_world():
    secrets = ["seed=987654321", "sensors.gnss_outage_areas=[{x_m=123.5, y_m=2, radius_m=3}]"]
    told = load_scenario("urban", secrets).briefing().model_dump_json()
    assert '"gnss_drift_m":4.0' in told
    assert not re.search("987654321|123.5|town|seed", told)
