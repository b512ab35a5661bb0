"""Self-training: a classifier labels the unlabelled rows that it is sure of, and learns again."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from soundmind.errors import InputError
from soundmind.recording import Array
from soundmind.rows import mean_by

UNLABELLED = -1


class SelfTraining(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Lets a classifier label the unlabelled rows that it is sure of, and learn again.

    Given labels never change, and nor do adopted ones. Unlike scikit-learn's own self-training, it
    can judge the windows of an item together, and hand their groups on to the classifier.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier that has `predict_proba`. It is cloned.
    threshold : float
        A prediction becomes a label if its probability is above this.
    rounds : int
        The most times that labels are adopted.

    Attributes
    ----------
    estimator_ : classifier
        Trained on the given and the adopted labels.
    labels_ : ndarray, shape (rows,)
        Each row's label in the end.
    adopted_in_ : ndarray, shape (rows,)
        The round in which each row got its label: 0 if it was given, and -1 if it has none.

    Methods
    -------
    fit, predict_proba, predict
        As in scikit-learn, where a label of -1 also means none.

    References
    ----------
    Yarowsky (1995). Unsupervised word sense disambiguation rivaling supervised methods.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from soundmind.learn import SelfTraining
    >>> X = [[0.0], [1.0], [9.0], [10.0], [0.5], [9.5]]
    >>> classifier = SelfTraining(GaussianNB()).fit(X, [0, 0, 1, 1, -1, -1])
    >>> classifier.labels_.tolist()
    [0, 0, 1, 1, 0, 1]
    >>> classifier.predict([[8.0]]).tolist(), classifier.predict_proba([[8.0]]).round().tolist()
    ([1], [[0.0, 1.0]])
    """

    def __init__(self, estimator: Any, *, threshold: float = 0.8, rounds: int = 3) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.rounds = rounds

    def fit(
        self, X: ArrayLike, y: ArrayLike, *, items: ArrayLike | None = None, **by_row: ArrayLike
    ) -> Self:
        """Fit on the labelled rows, and adopt labels for the others.

        Parameters
        ----------
        X : array_like, shape (rows, features)
            The features.
        y : array_like, shape (rows,)
            The class of each row, or -1 for none. Give names with `dtype=object`.
        items : array_like, shape (rows,), optional
            Unlabelled rows with the same value are adopted together, on their mean probabilities.
        **by_row : array_like, shape (rows,)
            Further arguments of the estimator's `fit`, such as `groups`. It gets the rows in use.

        Returns
        -------
        self
            The fitted classifier.
        """
        table, labels = validate_data(self, X, y)
        owners = np.arange(len(table)) if items is None else np.asarray(items)
        extras = {name: np.asarray(values) for name, values in by_row.items()}
        check_consistent_length(table, owners, *extras.values())
        self._check(labels)
        self.labels_ = labels.copy()
        self.adopted_in_ = np.where(labels == UNLABELLED, -1, 0)

        def train() -> None:
            known = self.adopted_in_ >= 0
            given = {name: values[known] for name, values in extras.items()}
            self.estimator_ = clone(self.estimator).fit(table[known], self.labels_[known], **given)

        train()
        self.classes_ = self.estimator_.classes_
        for number in range(1, self.rounds + 1):
            pool = np.flatnonzero(self.adopted_in_ < 0)
            if not len(pool):
                break
            by_item = mean_by(owners[pool], self.estimator_.predict_proba(table[pool]))
            probabilities = by_item[np.unique(owners[pool], return_inverse=True)[1]]
            sure = probabilities.max(axis=1) > self.threshold
            if not sure.any():
                break
            self.labels_[pool[sure]] = self.classes_[probabilities[sure].argmax(axis=1)]
            self.adopted_in_[pool[sure]] = number
            train()
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Give the probability of each class.

        Parameters
        ----------
        X : array_like, shape (rows, features)
            The features.

        Returns
        -------
        ndarray, shape (rows, classes)
            In the order of `classes_`.
        """
        check_is_fitted(self)
        return self.estimator_.predict_proba(validate_data(self, X, reset=False))

    def predict(self, X: ArrayLike) -> Array:
        """Give the most probable class.

        Parameters
        ----------
        X : array_like, shape (rows, features)
            The features.

        Returns
        -------
        ndarray, shape (rows,)
            Values of `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _check(self, labels: Array) -> None:
        if not 0 <= self.threshold <= 1:
            raise InputError(f"The threshold is a probability, so it cannot be {self.threshold}.")
        if labels.dtype.kind == "U" and str(UNLABELLED) in labels:
            raise InputError("Among names, -1 has become text. Give the labels with dtype=object.")
        if (labels == UNLABELLED).all():
            raise InputError("Every row is unlabelled. Self-training needs some labels to start.")
