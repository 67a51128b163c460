#!/usr/bin/env python3
"""Times load_csv and stream_csv beside pandas.read_csv, and checks that streaming's memory is flat.

Runs alternate, and the figures are medians of CPU time, so a busy machine matters less.
The tables are made up here. pandas is installed from PyPI into Candor's cache.
"""

import argparse
import math
import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compare import ROOT, TimerFailed, python_for, run


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    categorical: list[str]
    make_row: Callable[[], list[str]]

    def write(self, path: Path, megabytes: int) -> list[str]:
        """Returns the arguments with which either timer reads it."""
        block = "".join(",".join(self.make_row()) + "\n" for _ in range(2000))
        with path.open("w") as file:
            file.write(",".join(self.header) + "\n")
            for _ in range(math.ceil(megabytes * 1e6 / len(block))):
                file.write(block)
        return [str(path), "label", *self.categorical]


def numeric_table(name: str, width: int, make_cell: Callable[[], str]) -> Table:
    header = [f"x{i}" for i in range(width)] + ["label"]
    return Table(name, header, [], lambda: [make_cell() for _ in header])


def mixed_row() -> list[str]:
    return [
        random.choice(["north", "south", "east", '"west, far"']),
        random.choice(["small", "medium", "large"]),
        *("NA" if random.random() < 0.01 else f"{random.uniform(0, 200):.1f}" for _ in range(4)),
        str(random.randrange(3)),
    ]


TABLES = [
    numeric_table("short decimals", 11, lambda: f"{random.uniform(0, 20):.2f}"),
    numeric_table("full doubles", 20, lambda: repr(random.gauss(1, 1))),
    numeric_table("pixels", 784, lambda: str(max(0, random.randrange(-700, 256)))),
    Table("mixed", ["region", "size", "a", "b", "c", "d", "label"], ["region", "size"], mixed_row),
]


@dataclass(frozen=True)
class Reading:
    rows: int
    seconds: float
    total: float
    peak_mib: int


def read(command: list[str]) -> Reading:
    output, peak = run(command)
    rows, seconds, total = output.split()
    return Reading(int(rows), float(seconds), float(total), peak)


def compare(ours: list[str], theirs: list[str], runs: int) -> str:
    pairs = [(read(ours), read(theirs)) for _ in range(runs)]
    a, b = pairs[0]
    if a.rows != b.rows or not math.isclose(a.total, b.total, rel_tol=1e-7):
        raise TimerFailed(f"the two read different values: {a} and {b}")
    candor = statistics.median(a.seconds for a, _ in pairs)
    pandas = statistics.median(b.seconds for _, b in pairs)
    return f"{candor:>10.3f}{pandas:>10.3f}{pandas / candor:>7.2f}x"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=30, help="the size of each table")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--bench", type=Path, default=ROOT / "build" / "bench" / "candor_bench_csv")
    args = parser.parse_args()
    if not args.bench.is_file():
        parser.error(f"there is no {args.bench}; build it with ./run test")
    bench = str(args.bench.resolve())
    pandas = [str(python_for("pandas")), "-B", str(ROOT / "bench" / "peers" / "pandas_csv.py")]
    random.seed(0)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        print(f"{'':<24}{'candor s':>10}{'pandas s':>10}{'speed':>8}")
        for table in TABLES:
            arguments = table.write(path, args.megabytes)
            for mode in ("load", "stream"):
                task = [mode, *arguments]
                figures = compare([bench, *task], [*pandas, *task], args.runs)
                print(f"{table.name:<16}{mode:<8}{figures}", flush=True)
        for megabytes in (args.megabytes, 10 * args.megabytes):
            reading = read([bench, "stream", *TABLES[-1].write(path, megabytes)])
            print(f"streaming {megabytes} MB peaks at {reading.peak_mib} MiB")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except TimerFailed as failure:
        sys.exit(str(failure))
