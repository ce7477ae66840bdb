"""A spec in any of its forms, as a request carries it. Only the server reads it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fitstore.errors import InvalidInputError
from fitstore.v1.spec_pb2 import Spec

SpecLike: TypeAlias = Mapping[str, Any] | str | os.PathLike[str] | Spec


def read_spec(spec: SpecLike) -> str | Spec:
    """The spec as TOML or JSON text, unless it is a message. One line that is not JSON is a path."""
    if isinstance(spec, Spec) or (isinstance(spec, str) and ("\n" in spec or spec.lstrip().startswith("{"))):
        return spec
    if isinstance(spec, str | os.PathLike):
        text = Path(spec).read_text(encoding="utf-8-sig")
        # The server, which sees no name, would take it for TOML.
        if Path(spec).suffix.lower() == ".json" and not text.lstrip().startswith("{"):
            raise InvalidInputError("the spec is not a JSON object: it must start with `{`", "INVALID_SPEC")
        return text
    if not isinstance(spec, Mapping):
        raise TypeError(f"a spec is a dict, a path, TOML or JSON text or a Spec message, not {type(spec).__name__}")
    try:
        return json.dumps(spec, allow_nan=False, default=_plain)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"the spec cannot be written as JSON: {error}", "INVALID_SPEC") from None


def _plain(value: object) -> object:
    """Parameter grids hold NumPy numbers, and `frame.columns` is not a list."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
