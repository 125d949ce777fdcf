"""Runs the commands of the README and the docs that install, build or measure.

The command line's own suite runs those that call `oneproj`, and `python/tests/test_docs.py` runs the Python.
These need `scripts/test` to have run, and the benchmarks need ONEPROJ_SHARED.
"""

import json
import os
import re
import shlex
import signal
import site
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
# The lines of a block that `crates/oneproj-cli/tests/cli/manual` runs.
ELSEWHERE = re.compile(r"(oneproj|cat|echo|gzip|head|printf) |\w+=\S+$")
INLINE = re.compile(
    r"`((?:[A-Z_]+=\S+ )*(?:(?:cargo|pip|python3?) |(?:benchmarks|fuzz|\.ci)/run|scripts/)[^`]*)`"
)
ROWS = "x,y\n1,1\n2,3\n3,2\n"


def commands():
    found = set()
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")]:
        parts = page.read_text().replace("\\\n", " ").split("```")
        found.update(INLINE.findall(" ".join(parts[::2]).replace("\n", " ")))
        for language, *lines in (block.splitlines() for block in parts[1::2]):
            if language == "sh":
                found.update(line.split("  #")[0].strip() for line in lines if not ELSEWHERE.match(line))
    return sorted(found - {""})


KINDS = {
    "benchmark": "benchmarks/run ",
    "demo": "cargo run --profile demo ",
    "example": "cargo run --example ",
    "cargo": "cargo install ",
    "pip": "pip install ",
    "installs": "scripts/check-install",
    "tests": r"\w+=\S+ scripts/test ",
}


def each(kind):
    found = [command for command in commands() if re.match(KINDS[kind], command)]
    assert found, f"the manual has no command like {KINDS[kind]}"
    return pytest.mark.parametrize("command", found)


def run(command, cwd=ROOT, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        ["bash", "-c", command], cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


# An install is checked for what it packs, which needs no optimiser.
UNOPTIMISED = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": 0, "CARGO_TARGET_DIR": TARGET / "installs"}


def test_no_command_is_left_out():
    left = {command for command in commands() if not any(re.match(kind, command) for kind in KINDS.values())}
    # The first two are what runs this. The last checks its own result, and would need one more whole build, with Zig.
    assert left == {".ci/run", "scripts/test", "scripts/build-wheel"}


@each("benchmark")
def test_a_benchmark_runs_on_small_problems(command, tmp_path):
    command = re.sub(r"docs/benchmarks/(\S+)", rf"{tmp_path}/\1", command)
    assert run(f"{command} --quick", ONEPROJ_BUILD=TARGET / "debug")


@each("example")
def test_an_example_runs(command, tmp_path):
    # Cargo would build it anew, without the features that only the rest of the workspace asks for.
    name, *arguments = (word for word in shlex.split(command)[3:] if word != "--")
    (tmp_path / "docs/benchmarks").mkdir(parents=True)
    assert run(shlex.join([str(TARGET / "debug/examples" / name), *arguments, "--quick"]), tmp_path)


@each("tests")
def test_a_choice_of_tests_runs(command):
    assert " 1 passed" in run(f"{command} apex")


@each("demo")
def test_the_first_command_installs_what_it_needs_and_fits(command):
    assert "converged" in run(command)


@each("cargo")
def test_cargo_installs_the_command_line(command, tmp_path):
    run(command, CARGO_INSTALL_ROOT=tmp_path, **UNOPTIMISED)
    (tmp_path / "rows.csv").write_text(ROWS)
    assert "converged" in run(
        "bin/oneproj shape rows.csv --target y --increasing x -o model --json", tmp_path
    )


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new one, which sees the dependencies of this one and so downloads none."""
    folder = tmp_path_factory.mktemp("environment")
    run(f"{sys.executable} -m venv {folder}")
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return folder


@each("pip")
def test_pip_installs_the_package(command, environment):
    printed = run(f"{environment}/bin/{command} 2>&1", PYTHONPATH="", **UNOPTIMISED)
    assert "does not provide the extra" not in printed
    fit = "import oneproj; print(oneproj.__file__, oneproj.ShapeRegressor().fit([[1], [2]], [1, 2]).report_.status)"
    origin, status = run(f"bin/python -I -c {shlex.quote(fit)}", environment).split()
    assert Path(origin).is_relative_to(environment) and status == "converged"


@pytest.fixture(scope="module")
def program(environment):
    """The `oneproj` that pip installs."""
    if not (environment / "bin/oneproj").exists():
        run(f"{environment}/bin/pip install .", PYTHONPATH="", **UNOPTIMISED)
    return environment / "bin/oneproj"


@pytest.mark.parametrize(
    ("script", "code", "words"),
    [
        ("$0 shape rows.csv --target y --increasing x -o model --json", 0, '"converged"'),
        ("$0 linear --no-such-flag", 2, "Usage: oneproj linear"),
        ("$0 linear rows.csv --target y --require '1 <= x <= 0' -o model", 3, "infeasible"),
        # Rows without end, under a limit that NumPy and SciPy would not even load in.
        ("ulimit -d 60000; yes 1,2,3,4 | $0 project psd - --threads 1 -o model", 2, "ulimit -d"),
    ],
)
def test_the_command_that_pip_installs_ends_as_the_binary_does(program, tmp_path, script, code, words):
    (tmp_path / "rows.csv").write_text(ROWS)
    done = subprocess.run(
        ["bash", "-c", script, program],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == code and words in done.stdout + done.stderr, done
    assert (tmp_path / "model").exists() == (code == 0)


def start(program, words, folder):
    """With Ctrl-C in force, which a job in the background would have been told to ignore."""
    command = ["env", "--default-signal=INT", program, *words.split()]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)


def test_ctrl_c_ends_the_command_that_pip_installs(program, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    # The pipe opens once the command reads it.
    with start(program, "project psd pipe -o out.csv", tmp_path) as process, (tmp_path / "pipe").open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT


def test_ctrl_c_saves_a_fit_of_the_command_that_pip_installs(program, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    endless = "--l2 0.1 --method primal-dual --steps 1000000000000 --max-time 100"
    with start(program, f"linear rows.csv --target y {endless} -o model --json", tmp_path) as process:
        # The handler has a thread of this name.
        while subprocess.call(f"grep -qsx ctrl-c /proc/{process.pid}/task/*/comm", shell=True):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert json.load(process.stdout)["status"] == "interrupted" and process.wait() == 130
    assert (tmp_path / "model").exists()


@each("installs")
def test_the_installs_can_be_checked(command):
    assert "wheel: installed" in run(f"{command} wheel", **UNOPTIMISED)
