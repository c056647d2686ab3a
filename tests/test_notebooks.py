"""Every notebook runs from top to bottom, and reads well without being run."""

import dis
import re
from collections import Counter
from pathlib import Path
from types import CodeType

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("file", NOTEBOOKS, ids=lambda file: file.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_the_tour_links_to_the_whole_course():
    tour, *others = NOTEBOOKS
    assert re.findall(r"\]\(([\w-]+\.ipynb)\)", tour.read_text(encoding="utf-8")) == [file.name for file in others]


@each_notebook
def test_it_runs_without_warnings(file, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(file, as_version=4)
    # Slider cells are stored unexecuted, as a widget is dead without its kernel. Here they run too.
    nbclient.NotebookClient(notebook, timeout=120, skip_cells_with_tag="").execute(cwd=str(tmp_path))
    assert [output.text for output in outputs(notebook) if "Warning" in output.get("text", "")] == []
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))


@each_notebook
def test_it_is_stored_small_and_with_its_outputs(file):
    notebook = nbformat.read(file, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert all(bool(cell.execution_count) != ("skip-execution" in cell.metadata.get("tags", [])) for cell in code)
    assert not any(output.output_type == "error" or output.get("name") == "stderr" for output in outputs(notebook))
    assert not notebook.metadata.get("widgets")
    assert file.stat().st_size < 600_000
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert "## Exercises" in prose and "## Solutions" in prose


def names_used(code):
    """Each global name that compiled code reads or binds, in order, as (is_bound, name)."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME"):
            yield step.opname == "STORE_NAME", step.argval
        elif isinstance(step.argval, CodeType):
            yield from ((False, name) for is_bound, name in names_used(step.argval) if not is_bound)


@each_notebook
def test_any_cell_may_run_again_after_the_later_ones(file):
    """A name that passes between cells is bound in only one, and is no random generator, which would have moved on."""
    bindings, inherited = Counter(), set()
    for cell in nbformat.read(file, as_version=4).cells:
        own = set()
        for is_bound, name in names_used(compile(cell.source if cell.cell_type == "code" else "", file, "exec")):
            if is_bound:
                own.add(name)
            elif name not in own:
                inherited.add(name)
        bindings.update(own)
    assert sorted(name for name in inherited if bindings[name] > 1 or name == "rng") == []
