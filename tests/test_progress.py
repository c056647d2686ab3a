"""Progress bars, in a terminal and in a real kernel."""

import nbclient
import nbformat
import pytest

from lsvariants import progress

WIDGET = "application/vnd.jupyter.widget-view+json"
SETUP = "import lsvariants as ls; from lsvariants import progress; model = ls.lasso(None, [3, -1, 2], 1.0)"
JOBS = "model.sweep(points=5); ls.compare(model, 'SCS');"
SLOW = "progress.QUIET_SECONDS = 0; "


def executed(*cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    return [cell.outputs for cell in notebook.cells]


def test_in_a_notebook_a_slow_job_has_a_widget_and_a_quick_one_leaves_nothing():
    watch = "import ipywidgets; made = []; ipywidgets.Widget.on_widget_constructed(made.append)"
    stopped = "with progress.progress_bar(None, 'search', 'solve', True, 9) as bar: bar.update()"
    still_open = "print(sum(isinstance(each, ipywidgets.HBox) and each.comm is not None for each in made))"
    patient = "progress.QUIET_SECONDS = 100; "
    _, _, quick, made, slow, _, left = executed(
        SETUP, watch, patient + JOBS, "print(len(made))", SLOW + JOBS, stopped, still_open
    )
    assert quick == [] and made[0].text == "0\n"
    assert [WIDGET in output.get("data", {}) for output in slow] == [True, True, True]  # the grid, sweep and compare
    assert left[0].text == "0\n"


def test_without_ipywidgets_a_notebook_gets_plain_text_and_no_warning():
    *_, outputs = executed("import sys; sys.modules['ipywidgets'] = None", SETUP, SLOW + JOBS)
    assert {output.name for output in outputs} == {"stdout"}
    text = "".join(output.text for output in outputs)
    assert "sweep:" in text and "compare:" in text and "Warning" not in text


@pytest.mark.parametrize("quiet, shown, expected", [(0, True, True), (0, False, False), (100, True, False)])
def test_in_a_terminal_a_slow_job_writes_to_stderr(quiet, shown, expected, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    assert list(progress.progress_bar(range(3), "job", "step", shown)) == [0, 1, 2]
    out, err = capsys.readouterr()
    assert out == "" and ("1/3" in err) == expected
