"""What every benchmark needs: the build that `benchmarks/run` made, the data, and a measured command line."""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

BUILD = Path(os.environ["ONEPROJ_BUILD"])
BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024
# A child starts with its parent's peak of memory, so this small process stands between them.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def parser_of(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"benchmarks/run {name}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--quick", action="store_true", help="small problems, to check results and not times")
    return parser


def shared(*parts: str) -> Path:
    """A path under the folder of public data and problems."""
    if "ONEPROJ_SHARED" not in os.environ:
        sys.exit("set ONEPROJ_SHARED to the folder that holds data/ and problems/")
    return Path(os.environ["ONEPROJ_SHARED"], *parts)


@dataclass
class Oneproj:
    """The command line, on one thread, with a folder for its files."""

    scratch: Path

    def call(self, *arguments: object) -> tuple[str, float]:
        """Return what a command prints, and its peak memory in MB."""
        command = [sys.executable, "-S", "-c", LAUNCHER, BUILD / "oneproj", *arguments]
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"oneproj {arguments[0]} exited with {done.returncode}: {done.stderr}")
        return done.stdout, int(done.stderr.split()[-1]) * BYTES_PER_UNIT / 1e6

    def fit(self, *arguments: object) -> dict[str, Any]:
        """Return the report of a command, with its `megabytes`."""
        printed, megabytes = self.call(*arguments, "--threads", 1, "--json")
        return {**json.loads(printed), "megabytes": megabytes}
