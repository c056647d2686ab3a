"""Write api.md from the public names, their signatures and their docstrings: python docs/make_api.py."""

import inspect
from dataclasses import fields, is_dataclass
from pathlib import Path

import lsvariants as ls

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
INTRODUCTION = """# API reference

Every public name, after `import lsvariants as ls`. `help(name)` adds an example that runs.
`python docs/make_api.py` writes this page from the docstrings.

In the formulas w = Ax + intercept − y. A variant's `**more` is `penalties=`, `constraints=`, `sample_weight=` and
`intercept=`, as for `ls.Model`.
"""


def public():
    """Each public object, by the name under which it is used."""
    names = {f"ls.{name}": getattr(ls, name) for name in sorted({*ls.__all__, "Regressor"} - {"plot"}, key=str.lower)}
    return names | {f"ls.plot.{name}": getattr(ls.plot, name) for name in ls.plot.__all__}


def arguments(function):
    signature = inspect.signature(function)
    kept = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    return str(signature.replace(parameters=kept, return_annotation=signature.empty))


def prose(item):
    """A docstring up to its example, with the signs that Markdown would act on escaped outside of code."""
    parts = (inspect.getdoc(item) or "").split(">>>")[0].strip().split("`")
    parts[::2] = [part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


def entry(name, item):
    section = item.__module__.split(".")[1]
    is_result = inspect.isclass(item) and section not in ("terms", "model", "estimator")
    lines = [f"### `{name}`", ""] + ([] if is_result else [f"`{name}{arguments(item)}`", ""]) + [prose(item), ""]
    if is_result and is_dataclass(item):
        lines += ["Fields: " + ", ".join(f"`{f.name}`" for f in fields(item) if f.name[0] != "_") + ".", ""]
    for member, value in vars(item).items() if inspect.isclass(item) and section != "terms" else ():
        if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, property)) and value.__doc__:
            call = member + (arguments(value) if inspect.isfunction(value) else "")
            lines.append(f"- `{call}`: {' '.join(prose(value).split())}")
    return section, "\n".join(lines).strip() + "\n"


if __name__ == "__main__":
    entries = [entry(name, item) for name, item in public().items()]
    page = [INTRODUCTION]
    for section in dict.fromkeys([*SECTIONS, *(own for own, _ in entries)]):
        page += [
            f"## {SECTIONS.get(section, section.capitalize())}\n",
            *(text for own, text in entries if own == section),
        ]
    Path(__file__).with_name("api.md").write_text("\n".join(page), encoding="utf-8")
