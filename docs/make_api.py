"""Write api.md from the public names, their signatures and their docstrings: python docs/make_api.py."""

import inspect
import pkgutil
import re
from dataclasses import fields, is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import lsvariants as ls
from lsvariants import functions

DOCS = Path(__file__).parent
SECTIONS = {
    "variants": "Named variants",
    "model": "Models",
    "results": "Results",
    "errors": "Errors",
    "terms": "Terms",
    "analysis": "Analysis",
    "comparison": "Comparing solvers",
    "estimator": "scikit-learn",
    "plot": "Figures",
}
NO_PHI = {"Function", "Face", "Epigraph", "Opaque", "Padded"}  # the bases, and wrappers that the package applies itself
# By module. A class is listed with the members named here, or else with all that are documented.
EXTENSION_API = {
    "terms": {
        "Term": "check aligned pieces changed symbol written",
        "Penalty": "scaled_pieces written_unscaled",
        "Constraint": "pieces",
        "term": "",
        "Piece": "",
        "Affine": "of_x",
    },
    "terms.losses": {"Loss": "function"},
    "functions": {"Function": None, "Face": None} | dict.fromkeys(sorted({*functions.__all__} - NO_PHI), ""),
    "notation": {"fill": "", "X": ""},
    "inputs": {"kept": ""},
    "data": {"Data.per_column": ""},
}
CONSTANTS = {
    "lsvariants.notation.X": "The formula of x. Operators build larger ones from it, with the brackets they need."
}
INTRODUCTION = """# API reference

Every public name, after `import lsvariants as ls`. `python docs/make_api.py` writes this page from the docstrings.
[Arguments](arguments.md) describes those that several names share. In the formulas w = Ax + intercept − y.
The examples assume `numpy` as `np`, `cvxpy` as `cp`, a 20×5 matrix `A` and a vector `y`.
"""


class Entry(NamedTuple):
    name: str
    item: Any
    is_called: bool  # and so has arguments to show
    members: list["Entry"]


def public():
    """An entry for each name in `ls` and in `ls.plot`."""
    # The package lists no name that it loads on first use, so ask it for each one that a module defines.
    modules = [import_module(found.name) for found in pkgutil.walk_packages(ls.__path__, "lsvariants.")]
    items = {
        f"ls.{name}": item
        for module in modules
        for name, item in vars(module).items()
        if name[0] != "_" and getattr(item, "__module__", None) == module.__name__ and getattr(ls, name, None) is item
    }
    items |= {f"ls.plot.{name}": getattr(ls.plot, name) for name in ls.plot.__all__}
    return [
        # A ready-made term only fills in the methods of its base.
        entry(name, items[name], "" if section_of(items[name]) == "terms" else None)
        for name in sorted(items, key=lambda name: (name.lower(), name))
    ]


def extension():
    """An entry for each thing that a term or a φ of one's own is made from."""
    return [
        entry(f"lsvariants.{module}.{name}", pkgutil.resolve_name(f"lsvariants.{module}:{name}"), chosen)
        for module, names in EXTENSION_API.items()
        for name, chosen in names.items()
    ]


def entry(name, item, chosen):
    if not inspect.isclass(item):
        return Entry(name, item, inspect.isfunction(item) or inspect.ismethod(item), [])
    keys = [key for key in vars(item) if is_documented_member(item, key)] if chosen is None else chosen.split()
    members = [entry(f"{item.__name__}.{key}", getattr(item, key), None) for key in keys]
    # Users make terms, functions and models. Results, errors and data are handed to them.
    is_made = section_of(item) in ("terms", "functions", "model", "estimator") and not inspect.isabstract(item)
    return Entry(name, item, is_made, members)


def is_documented_member(cls, key):
    """Written in the class's own source, unlike the methods that scikit-learn adds."""
    member = getattr(cls, key)
    is_own = inspect.isroutine(member) and f"def {key}(" in inspect.getsource(cls)
    return key[0] != "_" and (is_own or isinstance(member, property | cached_property)) and inspect.getdoc(member)


def section_of(item):
    return item.__module__.split(".")[1]


def glossary(extending):
    """The anchor in arguments.md of each argument that it describes: in its last section, or in the others."""
    *using, last = (DOCS / "arguments.md").read_text(encoding="utf-8").split("\n## ")[1:]
    return {
        name: section.splitlines()[0].lower().replace(" ", "-")
        for section in ([last] if extending else using)
        for first_cell in re.findall(r"^\| (`.+?`) \|", section, re.MULTILINE)
        for name in re.findall(r"\w+", first_cell)
    }


def parameters(entry):
    if not entry.is_called:
        return []
    # A class's own signature may be that of its __new__.
    called = entry.item.__init__ if inspect.isfunction(entry.item.__init__) else entry.item
    listed = inspect.signature(called).parameters.values()
    return [each.replace(annotation=each.empty) for each in listed if each.name != "self"]


def documentation(entry):
    """The prose of a docstring, and its example."""
    prose, prompt, example = CONSTANTS.get(entry.name, inspect.getdoc(entry.item) or "").partition(">>>")
    return prose.strip(), prompt + example


def undescribed(entries, shared):
    """The arguments that are not `shared`, and that their docstring neither quotes nor has in a formula."""
    signs = "[·‖=≤≥−+]"
    return [
        f"{name} of {each.name}"
        for entry in entries
        for each in (entry, *entry.members)
        for name in (parameter.name for parameter in parameters(each))
        if name not in shared
        and not re.search(rf"`{name}\b|{signs} ?{name}\b|\b{name} ?{signs}", documentation(each)[0])
    ]


def escaped(prose):
    """Without the signs that Markdown would act on, outside of code."""
    parts = prose.split("`")
    parts[::2] = [part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def markdown(entry, anchors, heading="###"):
    (prose, example), arguments = documentation(entry), parameters(entry)
    paragraphs = [f"{heading} `{entry.name}`"]
    if entry.is_called:
        paragraphs.append(f"`{entry.name.rpartition('.')[2]}{inspect.Signature(arguments)}`")
    paragraphs.append(escaped(prose))
    if links := [f"[`{each.name}`](arguments.md#{anchors[each.name]})" for each in arguments if each.name in anchors]:
        paragraphs.append(f"See {', '.join(links)}.")
    if inspect.isclass(entry.item) and is_dataclass(entry.item) and not entry.is_called:
        names = [f"`{each.name}`" for each in fields(entry.item) if each.name[0] != "_"]
        paragraphs.append(f"Fields: {', '.join(names)}.")
    if example:
        paragraphs.append(f"```pycon\n{example}\n```")
    paragraphs += [markdown(member, anchors, "####") for member in entry.members]
    return "\n\n".join(filter(None, paragraphs))


def page():
    sections, anchors = {title: [] for title in SECTIONS.values()}, glossary(extending=False)
    for each in public():
        title = SECTIONS.get(section_of(each.item), section_of(each.item).capitalize())
        sections.setdefault(title, []).append(markdown(each, anchors))
    sections["Extending"] = ["[Adding a penalty](adding-a-penalty.md) shows these at work."]
    sections["Extending"] += [markdown(each, glossary(extending=True)) for each in extension()]
    body = ["\n\n".join([f"## {title}", *texts]) + "\n" for title, texts in sections.items()]
    return "\n".join([INTRODUCTION, *body])


if __name__ == "__main__":
    (DOCS / "api.md").write_text(page(), encoding="utf-8")
