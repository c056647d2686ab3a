"""What a comparison ran on."""

import os
import platform
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any


def versions(solvers: Iterable[str]) -> dict[str, str]:
    packages = [{"HIGHS": "highspy", "ECOS_BB": "ecos"}.get(solver, solver.lower()) for solver in solvers]
    found = {name: _version(name) for name in ("lsvariants", "cvxpy", "numpy", "scipy", *packages)}
    return {"python": platform.python_version()} | found


@cache
def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"


def hardware() -> dict[str, Any]:
    return {
        "processor": _processor(),
        "cores": len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "thread_limits": {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")},
    }


@cache
def _processor() -> str:
    with suppress(OSError):  # on Linux, platform.processor() gives only the architecture
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor() or platform.machine()
