"""The packages that only some parts need."""

import importlib.util


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if not importlib.util.find_spec(module):
            message = f"this needs {module}: pip install 'gcompute[{extra}]'"
            raise ModuleNotFoundError(message, name=module)
