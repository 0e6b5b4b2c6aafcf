"""The Parquet tables of a result: their columns, and how they are written and read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cosim.results.files import reading
from cosim_bridge.channel.packets import Fate
from cosim_protocol.files import replacing

Arrays = dict[str, NDArray[Any]]

# Columns that hold codes in memory, and these words in the files.
WORDS = {
    "fate": [fate.name.lower() for fate in Fate],
    "kind": ["seen_vehicle", "seen_pole", "link"],
}


def _columns(**types: str) -> dict[str, str]:
    """From {type: "a b"} to {"a": type, "b": type}."""
    return {name: kind for kind, names in types.items() for name in names.split()}


SCHEMAS = {
    "estimates": _columns(
        int32="run step vehicle links available_links",
        float64="x_m y_m error_m",
        float32="vx_mps vy_mps velocity_error_mps var_x_m2 cov_xy_m2 var_y_m2 nees",
    ),
    "truth": _columns(
        int32="step vehicle", float64="x_m y_m", float32="vx_mps vy_mps yaw_deg length_m width_m"
    ),
    "steps": _columns(int32="run step", float64="time_s price_m channel_load"),
    "packets": _columns(
        int32="run step round sender receiver packet size_bytes",
        bool="request broadcast paid",
        float64="distance_m offered_s latency_s message_latency_s",
        int8="fate",
    ),
    "ages": _columns(int32="vehicle age_steps", int64="count"),
    "lines": _columns(int32="step vehicle other", int8="kind"),
    "poles": _columns(int32="pole", float64="x_m y_m"),
    "buildings": _columns(int32="building", float64="x_m y_m"),
}


def to_table(name: str, columns: Mapping[str, NDArray[Any]] | None = None) -> pa.Table:
    """The table `name` from its columns; without them, an empty one."""
    arrays = {}
    for column, kind in SCHEMAS[name].items():
        values = np.asarray(columns[column] if columns else [], kind)
        words = WORDS.get(column)
        arrays[column] = pa.DictionaryArray.from_arrays(values, words) if words else values
    return pa.table(arrays)


def write_table(path: Path, table: pa.Table) -> None:
    with replacing(path) as unfinished, unfinished.open("wb") as file:
        pq.write_table(
            table,
            file,
            compression="zstd",
            # Looking for repeats in columns of noise costs more than all the rest.
            use_dictionary=[field.name for field in table.schema if field.name in WORDS],
            write_statistics=["run", "step"],
            write_page_checksum=True,
        )


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
        return file.read(columns, use_threads=False)


def to_arrays(table: pa.Table) -> Arrays:
    arrays = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        if name in WORDS:
            codes = np.array([WORDS[name].index(word) for word in column.dictionary.to_pylist()])
            arrays[name] = codes.astype(np.int8)[column.indices.to_numpy()]
        else:
            arrays[name] = column.to_numpy(zero_copy_only=False)
    return arrays


def rows_of(arrays: Arrays, kept: NDArray[np.bool_]) -> Arrays:
    return arrays if kept.all() else {name: column[kept] for name, column in arrays.items()}
