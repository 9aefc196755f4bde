"""What every fitted classifier offers."""

from abc import abstractmethod

import numpy as np

from leafwatch.core.arrays import Array, Floats
from leafwatch.core.parts import Part


class Classifier(Part):
    @property
    @abstractmethod
    def feature_count(self) -> int: ...

    @property
    @abstractmethod
    def class_count(self) -> int: ...

    def scores(self, rows: Array) -> Array:
        """N×features → N×classes. The highest score, or the first of equals, is the decision."""
        if rows.ndim != 2 or rows.shape[1] != self.feature_count:
            raise ValueError(f"expected rows of {self.feature_count} features, not an array of shape {rows.shape}")
        return self._scores(np.ascontiguousarray(rows, dtype=np.float32))

    @abstractmethod
    def _scores(self, rows: Floats) -> Array: ...
