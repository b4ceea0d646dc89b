"""Imports what a registry names. A run then pays only for the checks, providers and views that it uses."""

from importlib import import_module
from typing import Any


def load(address: str) -> Any:
    """Import a module of this package, such as `report.junit`, or a name in one: `checks.label:Label`."""
    module, _, name = address.partition(":")
    loaded = import_module(f"promptreg_action.{module}")
    return getattr(loaded, name) if name else loaded
