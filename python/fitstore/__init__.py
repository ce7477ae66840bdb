"""The client of fitstore, a feature-store sidecar. It moves data; the server does the mathematics."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fitstore.client import Client, connect, local
from fitstore.errors import (
    AccessError,
    ConflictError,
    FitstoreError,
    InvalidInputError,
    LimitError,
    NotFoundError,
    StaleWarning,
    UnavailableError,
    UnseenWarning,
)
from fitstore.results import Fit, Receipt, Transformed

__all__ = [
    "AccessError",
    "Client",
    "ConflictError",
    "Fit",
    "FitstoreError",
    "InvalidInputError",
    "LimitError",
    "NotFoundError",
    "Receipt",
    "StaleWarning",
    "Transformed",
    "UnavailableError",
    "UnseenWarning",
    "connect",
    "local",
]

if TYPE_CHECKING:
    from fitstore import aio as aio
    from fitstore import sklearn as sklearn
    from fitstore import spark as spark
else:

    def __getattr__(name: str) -> object:
        """Import a submodule on first use, so that `fitstore.sklearn` costs others nothing."""
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
