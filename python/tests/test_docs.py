import re
import runpy
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if "```python\n" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_of_a_page_runs_in_order(page, tmp_path, monkeypatch, command_line):
    matplotlib.use("agg")
    for folder in ["crates", "examples"]:
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    census = ["crates/oneproj-cli/data/census-train.csv", "--target", "income", "--loss", "logistic"]
    command_line("linear", *census, "-o", "income.safetensors")
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {"__name__": "manual"})  # noqa: S102


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda example: example.name)
@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_an_example_runs_and_prints_its_result(example, capsys):
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out
