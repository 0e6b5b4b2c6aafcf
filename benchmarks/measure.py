"""What the benchmarks share: timing, and one way to print a figure."""

import subprocess
import sys
import time
from pathlib import Path

import psutil

COSIM = str(Path(sys.executable).with_name("cosim"))


def show(name, value, unit="", *, at_most=None, at_least=None):
    line = f"{name:<72} {value:>10.4g} {unit:<6}"
    if at_most is not None:
        line += f" target <= {at_most:g}: {'met' if value <= at_most else 'NOT MET'}"
    if at_least is not None:
        line += f" target >= {at_least:g}: {'met' if value >= at_least else 'NOT MET'}"
    print(line.rstrip(), flush=True)


def fastest_s(work, repeats=3):
    times_s = []
    for _ in range(repeats):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def memory_gb(process):
    """The proportional set size of a process and all its descendants."""
    total = 0
    try:
        for each in [process, *process.children(recursive=True)]:
            total += each.memory_full_info().pss
    except psutil.NoSuchProcess:
        pass
    return total / 1e9


def run_cosim(*arguments):
    """Wall time in seconds, start-up included, and peak memory in GB of one command."""
    start_s, peak_gb = time.perf_counter(), 0.0
    process = psutil.Popen([COSIM, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while True:
        try:
            status = process.wait(timeout=0.5)
            break
        except psutil.TimeoutExpired:
            peak_gb = max(peak_gb, memory_gb(process))
    if status:
        sys.exit(f"cosim {' '.join(map(str, arguments))} failed")
    return time.perf_counter() - start_s, peak_gb
