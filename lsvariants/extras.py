"""Import what only an extra installs."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}, from the '{extra}' extra: in the checkout, run pip install \".[{extra}]\""
        ) from error
