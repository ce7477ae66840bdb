"""A spec as a scikit-learn transformer."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fitstore._arrow import to_matrix
from fitstore._cells import to_array
from fitstore._forms import form_of
from fitstore._spec import SpecLike, read_spec
from fitstore.client import Client, connect, local
from fitstore.errors import InvalidInputError, NotFoundError, StaleWarning, UnseenWarning
from fitstore.results import Fit
from fitstore.v1.version_pb2 import Version

__all__ = ["FitstoreTransformer"]

_Result = TypeVar("_Result")


class FitstoreTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a spec on a fitstore server, as a draft, and transforms with exactly that fit.

    `fit_transform(X, y)` differs from `fit(X, y).transform(X)`, as it does in scikit-learn's
    `TargetEncoder`: its target encodings leave out each row's own label.

    The fitted transformer carries its fit, and gives it back to any server that lacks it. So it
    survives the draft's eviction, and its pickle works against another store after
    `set_params(client=...)`.

    Parameters
    ----------
    name : str
        The pipeline that `publish` adds a version to.
    spec : dict, path, str or Spec
        The steps. The target's column is filled from `y`, by position.
    client : Client, optional
        By default the server in FITSTORE_SERVER, or else `fitstore.local()`.

    Attributes
    ----------
    digest_ : str
        The fit's digest.
    reference_ : str
        The reference that serves this fit in any store that has it.
    n_features_in_ : int
        How many columns `X` had.
    feature_names_in_ : ndarray of str
        Their names, if `X` had names. A spec calls an array's columns "x0", "x1" and so on.
    """

    def __init__(self, name: str, spec: SpecLike, client: Client | None = None) -> None:
        self.name = name
        self.spec = spec
        self.client = client

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a draft."""
        self._fit(Client.fit, X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NDArray[np.float64]:
        """Fit a draft, and return the out-of-fold features of the training rows."""
        return _matrix(self._fit(Client.fit_transform, X, y).features)

    def transform(self, X: Any) -> NDArray[np.float64]:
        """The features of new rows. Columns are matched by name, in any order.

        A column with far more unseen categories than training leads one to expect gives an `UnseenWarning`,
        and windows that end too early give a `StaleWarning`.
        """
        check_is_fitted(self)
        table = self._name_array(_array(X)) if _is_array(X) else _table(X)
        result = self._with_fit(lambda client: client.transform(self.reference_, table))
        for column in result.unexpected:
            # scikit-learn wraps this method, to set its output.
            warnings.warn(UnseenWarning(column, result.unseen[column], table.num_rows), stacklevel=3)
        if result.stale_by:
            warnings.warn(StaleWarning(result.stale_by), stacklevel=3)
        return _matrix(result.features)

    def publish(self, alias: str | None = None) -> Version:
        """Store the fit as the pipeline's next version, unless it already is one, and point `alias` at it."""
        check_is_fitted(self)
        version = self._with_fit(lambda client: client.publish(self.reference_))
        if alias is None:
            return version
        self._client().set_alias(version.pipeline, alias, version.version)
        return self._client().get_version(f"{version.pipeline}@{version.version}")

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> NDArray[np.object_]:
        """The features' names. The spec decides them, so `input_features` is only checked."""
        check_is_fitted(self)
        if input_features is not None:
            if list(input_features) != list(getattr(self, "feature_names_in_", input_features)):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != self.n_features_in_:
                raise ValueError(f"input_features should have length equal to {self.n_features_in_}")
        return np.array(self._names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _fit(self, fit: Callable[..., Fit[Any]], X: Any, y: Any) -> Fit[Any]:
        table = _numbered(_array(X)) if _is_array(X) else _table(X)
        spec = read_spec(self.spec)
        client = self._client()
        target = client._check_spec(spec).target.name
        result = fit(client, self.name, _with_target(table, target, y) if target else table, spec, draft=True)
        # Now, and not when it is pickled, because by then the server may have dropped it.
        self._exported = client.export_version(result.reference)
        self._names = result.names
        self.digest_ = result.digest
        self.reference_ = result.reference
        self.n_features_in_: int = table.num_columns
        if not _is_array(X):
            self.feature_names_in_ = np.array(table.column_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return result

    def _with_fit(self, call: Callable[[Client], _Result]) -> _Result:
        client = self._client()
        try:
            return call(client)
        except NotFoundError:
            client.import_version(self._exported, draft=True)
        return call(client)

    def _client(self) -> Client:
        return self.client or _default_client()

    def _name_array(self, array: NDArray[Any]) -> pa.Table:
        kind = type(self).__name__
        if array.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {array.shape[1]} features, but {kind} is expecting {self.n_features_in_} features")
        if not hasattr(self, "feature_names_in_"):
            return _numbered(array)
        warnings.warn(f"X does not have valid feature names, but {kind} was fitted with feature names", stacklevel=4)
        return _numbered(array).rename_columns(self.feature_names_in_.tolist())


_default_clients: dict[tuple[str, ...], Client] = {}


def _default_client() -> Client:
    """Kept for the life of the process, so that its sidecar is started once."""
    server = os.environ.get("FITSTORE_SERVER", "")
    store = os.environ.get("FITSTORE_STORE", "")
    key = (server, store, os.path.realpath(store))
    if key not in _default_clients:
        _default_clients[key] = connect() if server else local()
    return _default_clients[key]


def _is_array(X: Any) -> bool:
    is_nested_list = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], list | tuple | np.ndarray)
    return is_nested_list or isinstance(X, np.ndarray)


def _array(X: Any) -> NDArray[Any]:
    # Left to guess, NumPy would turn a list's integers into floats or its numbers into text.
    array = np.asarray(X, dtype=None if isinstance(X, np.ndarray) else object)
    if array.ndim != 2:
        raise ValueError(f"X must have rows and columns, and its shape is {array.shape}")
    return array


def _numbered(array: NDArray[Any]) -> pa.Table:
    return pa.table({f"x{place}": to_array(column) for place, column in enumerate(array.T)})


def _table(X: Any) -> pa.Table:
    table = form_of(X).table()
    return pa.Table.from_batches([table]) if isinstance(table, pa.RecordBatch) else table


def _with_target(table: pa.Table, column: str, y: Any) -> pa.Table:
    if y is None:
        problem = f'the spec has the target "{column}", so FitstoreTransformer requires y to be passed'
        raise InvalidInputError(problem, "INVALID_REQUEST", column=column)
    if len(shape := getattr(y, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise InvalidInputError(f"y must be one column, and its shape is {shape}", "INVALID_REQUEST")
        y = np.asarray(y).ravel()
    if len(y) != table.num_rows:
        raise InvalidInputError(f"X has {table.num_rows} rows, and y has {len(y)}", "INVALID_REQUEST")
    others = [place for place, name in enumerate(table.column_names) if name != column]
    return table.select(others).append_column(column, to_array(y))


def _matrix(features: pa.Table) -> NDArray[np.float64]:
    return to_matrix(features.to_batches()) if features.num_rows else np.empty((0, features.num_columns))
