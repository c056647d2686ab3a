"""The manual's examples run, its links lead somewhere, and it leaves out no public name."""

import re
import sys
from pathlib import Path
from types import ModuleType

import matplotlib
import matplotlib.pyplot as plt
import pytest

import lsvariants as ls

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run(page, monkeypatch):
    # A real module, since dataclasses and pickles look up the one in which a class was made.
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    for block in BLOCK.finditer(text := read(page)):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback has the page's line numbers
        exec(compile(padding + block[1], ROOT / page, "exec"), vars(module))


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(read(page))])
def test_the_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    run(page, monkeypatch)
    plt.close("all")


def test_the_script_shown_is_the_script_printed(monkeypatch, capsys):
    run("docs/models.md", monkeypatch)
    assert re.search(r"```text\n(.*?)```", read("docs/models.md"), re.DOTALL)[1] in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", BLOCK.sub("", read(page)))
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_the_reference_lists_every_public_name_and_no_other():
    names = {*ls.__all__, "Regressor", *(f"plot.{name}" for name in ls.plot.__all__)} - {"plot"}
    assert set(re.findall(r"^### `ls\.(.+)`", read("docs/api.md"), re.MULTILINE)) == names, "run docs/make_api.py"


def test_the_catalogue_lists_every_variant_and_term():
    names = [name for name in ls.__all__ if re.match(r"lsvariants\.(variants|terms)", getattr(ls, name).__module__)]
    assert [name for name in names if f"| `{name}(" not in read("docs/variants.md")] == []
