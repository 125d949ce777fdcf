"""Times the reading of a CSV of 1,000,000 x 20 into typed columns, beside polars' `read_csv`.

Each time is the best of several fresh processes, taken in turns, with the file in the page cache. It leaves out
the start of the process and any imports.
"""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from harness import BUILD, parser_of

COLUMNS = 20
POLARS = """
import sys, time
import polars as pl
clock = time.perf_counter()
table = pl.read_csv(sys.argv[1])
print(time.perf_counter() - clock, sum(column.sum() for column in table if column.dtype.is_numeric()))
"""


def tables(rows: int) -> Iterator[tuple[str, pl.DataFrame]]:
    rng = np.random.default_rng(0)
    reals = rng.normal(size=(rows, COLUMNS))
    yield "17 digits", pl.DataFrame(reals)
    yield "6 decimals", pl.DataFrame(reals.round(6))
    towns = np.array([f"town {number}" for number in range(50)])
    amounts = [pl.Series(1000 * column).round(2) for column in reals.T[:8]]
    mixed = [
        *(amount.set(pl.Series(rng.random(rows) < 0.05), None) for amount in amounts),
        *(pl.Series(rng.integers(10**digits, size=rows)) for digits in range(1, 8)),
        *(pl.Series(rng.choice(towns, rows)) for _ in range(5)),
    ]
    yield "Amounts with gaps, counts and text", pl.DataFrame({f"c{at}": it for at, it in enumerate(mixed)})


def measure(command: list[str | Path], threads: int) -> tuple[float, float]:
    """The seconds that a reader reports, and the sum of the numbers that it found."""
    environment = os.environ | {"POLARS_MAX_THREADS": str(threads)}
    done = subprocess.run(
        [*command, str(threads)], env=environment, capture_output=True, text=True, check=True
    )
    seconds, total = map(float, done.stdout.split())
    return seconds, total


def main() -> None:
    is_quick = parser_of("reading", __doc__).parse_args().quick
    rows, repeats = (20_000, 1) if is_quick else (1_000_000, 7)
    print("| Cells | MB | Threads | oneproj, s | polars, s | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        commands: list[list[str | Path]] = [
            [BUILD / "examples" / "read", path],
            [sys.executable, "-c", POLARS, path],
        ]
        for name, table in tables(rows):
            table.write_csv(path)
            for threads in [1, 2]:
                runs = [[measure(command, threads) for command in commands] for _ in range(repeats)]
                (ours, our_sum), (theirs, their_sum) = map(min, zip(*runs, strict=True))
                if not math.isclose(our_sum, their_sum, rel_tol=1e-9):
                    sys.exit(f"{name}: the two tables differ")
                megabytes = path.stat().st_size / 1e6
                print(
                    f"| {name} | {megabytes:.0f} | {threads} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |"
                )


if __name__ == "__main__":
    main()
