"""What the estimators share: the client, and the checks of input."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import validation

from ..client import Client, client_of_thread


class OnDaemon:
    device: str | None
    socket: str | None

    @property
    def _client(self) -> Client:
        return client_of_thread(self.socket)

    def _rows(self: Any, X: ArrayLike, fitting: bool = False) -> NDArray[Any]:
        if not fitting:
            validation.check_is_fitted(self)
        # A function from scikit-learn 1.6 on, and a method before it.
        validate = getattr(validation, "validate_data", None) or type(self)._validate_data
        return np.asarray(validate(self, X, reset=fitting, dtype=[np.float64, np.float32]))
