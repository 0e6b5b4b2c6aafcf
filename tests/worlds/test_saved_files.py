"""The stored sample trace, saved again as people and spreadsheets do."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cosim_bridge.worlds.loading import load_trace
from cosim_bridge.worlds.settings import WorldSettings
from cosim_bridge.worlds.trace_files import write_trace
from cosim_bridge.worlds.trace_reader import read_trace
from cosim_protocol.errors import CosimError

SAMPLE = Path(__file__).parents[1] / "samples" / "trace"
EVERY_FILE = "*.csv"


def read_edited(tmp_path, edit, files="vehicles.csv"):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.glob(files):
        edited = edit(path.read_text())
        path.write_bytes(edited if isinstance(edited, bytes) else edited.encode())
    return read_trace(tmp_path, 0.2)


def rows(edit):
    return lambda text: "\n".join([text.split()[0], *edit(text.split()[1:])])


def cells(edit):
    return lambda text: "\n".join(",".join(edit(row.split(","))) for row in text.split())


def column(place, edit):
    def edit_row(row):
        values = row.split(",")
        values[place] = str(edit(float(values[place])))
        return ",".join(values)

    return rows(lambda lines: map(edit_row, lines))


def in_degrees(text):
    return column(-2, lambda x: 9.2 + x / 78e3)(column(-1, lambda y: 45.5 + y / 111e3)(text))


def test_the_stored_sample_opens():
    trace = read_trace(SAMPLE, 0.2)
    assert (trace.steps, trace.vehicles) == (6, 3)
    assert trace.position_m[2].tolist() == [[12.325, -2.25], [38.7, 2.125], [52.25, -18]]
    assert np.isnan(trace.position_m[:2, 2]).all()
    np.testing.assert_allclose(trace.velocity_mps[2], [[5.5, 0], [-4.5, 0], [0, 6.25]])
    assert trace.yaw_deg[2].tolist() == [0, 179.5, 90]
    assert trace.size_m[2, 2].tolist() == [4.6, 2]
    assert trace.scene.poles_m.tolist() == [[5.5, -4.75], [25.25, 4.5], [45.125, -4.5]]
    assert trace.scene.buildings_m[0].shape == (4, 2)


HARMLESS = {
    "byte-order mark": (lambda text: text.encode("utf-8-sig"), EVERY_FILE),
    "CRLF": (lambda text: text.replace("\n", "\r\n"), EVERY_FILE),
    "decimal commas": (lambda text: text.replace(",", ";").replace(".", ","), EVERY_FILE),
    "tabs": (lambda text: text.replace(",", "\t"), EVERY_FILE),
    "upper case": (str.upper, EVERY_FILE),
    "units in brackets": (lambda text: text.replace("x_m", "X (m)"), EVERY_FILE),
    "reversed columns": (cells(reversed), EVERY_FILE),
    "another column": (cells(lambda row: ["é", *row]), EVERY_FILE),
    "quotes and spaces": (cells(lambda row: [f'" {cell} "' for cell in row]), EVERY_FILE),
    "title": (lambda text: f'Drive "A, 5 June; by vehicle\n\n{text}', EVERY_FILE),
    "empty rows": (lambda text: text.replace("\n", "\n\n,,\n,,,,\n  \n"), EVERY_FILE),
    "unsorted vehicles": (rows(reversed), "vehicles.csv"),
    "unsorted poles": (rows(reversed), "poles.csv"),
    "text ids": (column(1, lambda number: f"Škoda {number:.0f}"), "vehicles.csv"),
    "Unix time": (column(0, lambda time_s: f"{time_s + 1790000000.037:.3f}"), "vehicles.csv"),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_gives_the_same_trace(tmp_path, name):
    clean, edited = read_trace(SAMPLE, 0.2), read_edited(tmp_path, *HARMLESS[name])
    np.testing.assert_equal(vars(edited.scene), vars(clean.scene))
    np.testing.assert_equal(vars(edited) | {"scene": 0}, vars(clean) | {"scene": 0})


def test_utm_sized_coordinates_keep_their_precision(tmp_path):
    clean = read_trace(SAMPLE, 0.2)

    def moved(text):
        return column(text.split()[0].split(",").index("y_m"), lambda y: f"{y + 5e6:.3f}")(text)

    edited = read_edited(tmp_path, moved, EVERY_FILE)
    np.testing.assert_allclose(edited.position_m - (0, 5e6), clean.position_m, atol=1e-8)
    np.testing.assert_allclose(edited.velocity_mps, clean.velocity_mps, atol=1e-7)


def swap(old, new):
    return lambda text: text.replace(old, new, 1)


def vehicles_in_degrees(text):
    return column(2, lambda x: 9.2 + x / 78e3)(column(3, lambda y: 45.5 + y / 111e3)(text))


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("vehicles", rows(lambda lines: [*lines, "", lines[1]]), "line 19: a duplicate.*line 3"),
        ("vehicles", swap("11.225", "NaN"), "line 4: x_m is 'NaN'"),
        ("vehicles", swap("\n0.2,1,11.225", "\n\n,\n0.2,1,"), "line 6: x_m is ''"),
        ("vehicles", swap("11.225", '"1,225"'), "line 4: .*one decimal mark"),
        ("vehicles", swap("11.225", "11,225"), "line 4: 6 cells"),
        ("vehicles", swap("11.225", "1e30"), "line 4: a position beyond"),
        ("vehicles", swap("0.2,1,", "0.2,,"), "line 4: vehicle is empty"),
        ("vehicles", lambda text: text[:-12], "line 17: 4 cells"),
        ("vehicles", swap("y_m", "lat"), "line 1: no column y_m"),
        ("vehicles", cells(lambda row: [*row, row[2]]), "line 1: two columns are called x_m"),
        ("vehicles", lambda text: text.encode("utf-16"), "line 1: not UTF-8"),
        ("vehicles", rows(lambda lines: []), "holds no positions"),
        ("vehicles", vehicles_in_degrees, "line 2: .*degrees of longitude"),
        ("vehicles", column(0, lambda time_s: time_s * 1000), r"line \d+: .*milliseconds"),
        ("vehicles", column(0, lambda time_s: time_s + 1.79e12), "line 2: .*milliseconds"),
        ("vehicles", column(4, np.radians), "line 2: yaw_deg looks like radians"),
        ("vehicles", column(4, lambda yaw: (90 - yaw) % 360), "line 2: .*compass heading"),
        ("vehicles", column(4, np.negative), "line 2: .*clockwise"),
        ("vehicles", swap("11.225", "500011.225"), "line 4: the vehicle leaps"),
        ("vehicles", column(2, lambda x_m: 100 * x_m), r"line \d+: vehicles drive at over"),
        ("vehicles", swap("0.2,1,", "2024-05-01T10:00,1,"), "line 4: .*Write seconds"),
        ("poles", in_degrees, "line 2: .*degrees of longitude"),
        ("poles", swap("10,", "2,"), "line 4: a duplicate.*line 3"),
        ("buildings", rows(lambda lines: lines[:2]), "line 2: .*fewer than three corners"),
        ("buildings", rows(sorted), "line 2: .*walls cross"),
    ],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(tmp_path, file, edit, message):
    with pytest.raises(CosimError, match=f"{file}.csv,? {message}"):
        read_edited(tmp_path, edit, f"{file}.csv")


@pytest.mark.parametrize(("factors", "message"), [(3.6, "km/h"), ((1, -1), "Negate vy_mps")])
def test_velocities_that_contradict_the_positions_are_refused(tmp_path, factors, message):
    trace = load_trace(WorldSettings(steps=50))
    write_trace(replace(trace, velocity_mps=trace.velocity_mps * factors), tmp_path)
    with pytest.raises(CosimError, match=message):
        read_trace(tmp_path, 0.2)


def test_a_trace_past_the_limits_is_refused(tmp_path):
    with pytest.raises(CosimError, match="steps; the limit is 1,000,000"):
        read_edited(tmp_path, swap("0.0,1,", "-1e9,1,"))
    with pytest.raises(CosimError, match="5,003 vehicles; the limit is 5,000"):
        read_edited(tmp_path, lambda text: text + "".join(f"0,x{n},0,0,0\n" for n in range(5000)))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CosimError, match=r"vehicles\.csv does not exist"):
        read_trace(tmp_path, 0.2)


@pytest.mark.parametrize("file", ["poles.csv", "buildings.csv"])
def test_a_file_in_another_frame_is_refused(tmp_path, file):
    with pytest.raises(CosimError, match=f"{file}: nothing in it is within"):
        read_edited(tmp_path, column(2, lambda y_m: y_m + 5e6), file)


def test_a_file_is_not_a_trace():
    with pytest.raises(CosimError, match="the folder that holds it"):
        read_trace(SAMPLE / "vehicles.csv", 0.2)


def test_a_vehicle_may_come_back_far_away_after_a_long_gap(tmp_path):
    trace = read_edited(tmp_path, lambda text: f"{text}1000,1,25000,0,0\n")
    assert trace.position_m[-1, 0].tolist() == [25000, 0]
