"""The manual's examples run, its links lead somewhere, and it leaves out no public name."""

import re
import runpy
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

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


@pytest.fixture(scope="module")
def reference():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "docs/make_api.py")))


def test_the_reference_is_up_to_date(reference):
    is_current = read("docs/api.md") == reference.page()
    assert is_current, "run python docs/make_api.py"


def test_the_reference_lists_every_public_name_even_if_it_loads_on_first_use(reference):
    names = {*ls.__all__, "Regressor", *(f"plot.{name}" for name in ls.plot.__all__)} - {"plot"}
    assert {entry.name.removeprefix("ls.") for entry in reference.public()} >= names


def test_the_reference_lists_what_a_new_penalty_imports(reference):
    imports = re.findall(r"^from (lsvariants\.\S+) import (.+)", read("docs/adding-a-penalty.md"), re.MULTILINE)
    used = {name for _, names in imports for name in names.split(", ")}
    assert used and used - {entry.name.rpartition(".")[2] for entry in reference.extension()} == set()


@pytest.mark.parametrize("extending", [False, True])
def test_every_argument_is_described(reference, extending):
    entries = reference.extension() if extending else reference.public()
    missing = reference.undescribed(entries, reference.glossary(extending))
    assert missing == [], "describe each in its docstring, or in docs/arguments.md if it is shared"


def test_an_argument_that_is_only_a_word_of_the_prose_is_not_described(reference):
    def draw(A, size, seed, colour):
        """Draw a `size` with some seed."""

    entries = [reference.entry("draw", draw, None)]
    assert reference.undescribed(entries, {"A"}) == ["seed of draw", "colour of draw"]


def test_the_catalogue_lists_every_variant_and_term():
    names = [name for name in ls.__all__ if re.match(r"lsvariants\.(variants|terms)", getattr(ls, name).__module__)]
    assert [name for name in names if f"| `{name}(" not in read("docs/variants.md")] == []
