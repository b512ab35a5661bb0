"""Drops redundant features, by Pearson correlation and principal components."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from soundmind.errors import InputError
from soundmind.recording import Array


class PearsonPcaSelector(SelectorMixin, BaseEstimator):
    """Drops the most redundant features, without labels.

    Constant features go first. Then the pair with the strongest Pearson correlation loses the
    feature of which the first principal components explain less, until `keep` are left.

    Parameters
    ----------
    keep : int
        How many features to keep, in each channel if there are several.
    components : int
        The number of principal components that decide between a pair.
    per_channel : int, optional
        Says that a row holds this many features of one channel after another. Correlations are then
        pooled over the channels, and every channel keeps the same features.

    Attributes
    ----------
    correlations_ : ndarray, shape (features, features)
        Pearson's correlation of each pair.
    explained_ : ndarray, shape (features,)
        The share of each feature's variance that the components explain.
    kept_ : ndarray, shape (keep,)
        The numbers of the features that stay.

    Methods
    -------
    fit
        Choose the features. `transform` and `get_support` are those of scikit-learn's selectors.

    References
    ----------
    Dong and Gao (2025). Fatigue EEG classification study based on convolutionally constrained
    Boltzmann machine.

    Examples
    --------
    >>> from soundmind.learn import PearsonPcaSelector
    >>> first, second = np.random.default_rng(0).normal(size=(2, 100))
    >>> X = np.column_stack([first, 2 * first, second])
    >>> PearsonPcaSelector(keep=2).fit(X).kept_.tolist()
    [0, 2]
    """

    def __init__(
        self, keep: int = 11, *, components: int = 3, per_channel: int | None = None
    ) -> None:
        self.keep = keep
        self.components = components
        self.per_channel = per_channel

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Choose the features to keep.

        Parameters
        ----------
        X : array_like, shape (rows, features)
            In any units.
        y : None
            Is not used.

        Returns
        -------
        self
            The fitted selector.
        """
        table = validate_data(self, X, dtype=np.float64)
        width = self.per_channel or table.shape[1]
        if table.shape[1] % width:
            raise InputError(f"{table.shape[1]} columns are not {width} for each channel.")
        if min(self.keep, self.components) < 1:
            raise InputError(
                f"keep and components must be 1 or more, not {self.keep} and {self.components}."
            )
        rows = StandardScaler().fit_transform(table).reshape(-1, width)
        varies = rows.std(axis=0) > 1e-6
        rows = rows / np.where(varies, rows.std(axis=0), np.inf)
        self.correlations_ = rows.T @ rows / len(rows)
        variances, axes = np.linalg.eigh(self.correlations_)
        self.explained_ = (variances * axes**2)[:, -self.components :].sum(axis=1)

        kept = list(range(width))
        while len(kept) > self.keep:
            constant = [feature for feature in kept if not varies[feature]]
            kept.remove(constant[-1] if constant else self._most_redundant(kept))
        self.kept_ = np.array(kept)
        return self

    def _most_redundant(self, kept: list[int]) -> int:
        strengths = np.abs(self.correlations_[np.ix_(kept, kept)])
        firsts, seconds = np.triu_indices(len(kept), 1)
        pair = strengths[firsts, seconds].argmax()
        first, second = kept[firsts[pair]], kept[seconds[pair]]
        # Two copies of a feature differ by rounding alone, and then the earlier one stays.
        return first if self.explained_[first] < self.explained_[second] - 1e-6 else second

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_) % len(self.explained_), self.kept_)
