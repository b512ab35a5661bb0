"""Our learners as scikit-learn estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from soundmind.errors import InputError
from soundmind.frontend.windows import Windows
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.learn.learner import Learner
from soundmind.learn.networks.training import Training
from soundmind.recording import Array
from soundmind.tasks.classes.target import Classes

if TYPE_CHECKING:
    from torch import nn

    from soundmind.learn.networks.trainer import Augmentation
    from soundmind.nets.network import Shape

_INPUT = "samples"
_USUAL = Training()


class _LearnerClassifier(ClassifierMixin, BaseEstimator, ABC):
    @abstractmethod
    def _learner(self) -> Learner: ...

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows of one group, such as a person, are never on both sides of an inner split."""
        rows, targets = validate_data(self, X, y, **self._checks())
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class only. A classifier needs two or more.")
        check_consistent_length(rows, groups)
        each = np.arange(len(rows))
        group = each if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        self._shape = rows.shape[1:]
        windows = Windows(
            {_INPUT: rows}, each, each, group, labels, Classes.numbered(len(self.classes_))
        )
        self.learner_ = self._learner().fit(windows)
        # It refers to X, which a saved estimator must not carry along.
        del self.learner_.held_out
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Calibrated on the inner splits."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, **self._checks())
        if rows.shape[1:] != self._shape:
            raise InputError(
                f"The rows of X have shape {rows.shape[1:]}, but those that it was fitted on had "
                f"{self._shape}. Cut them alike."
            )
        each, unknown = np.arange(len(rows)), np.full(len(rows), -1)
        windows = Windows(
            {_INPUT: rows}, each, each, each, unknown, Classes.numbered(len(self.classes_))
        )
        return self.learner_.predict(windows)

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _checks(self) -> dict[str, Any]:
        return {"dtype": np.float32, "allow_nd": self.__sklearn_tags__().input_tags.three_d_array}


class RidgeEnsembleClassifier(_LearnerClassifier):
    """Linear and Gaussian-kernel ridge regressions on (rows, features), which it standardises.

    Each penalty makes one member. They are weighted by leaving out one group at a time.
    """

    def __init__(
        self,
        *,
        penalties: Sequence[float] = (0.2, 2.0),
        kernel_penalties: Sequence[float] = (0.03,),
        gamma: float = 0.7,
        random_state: int = 0,
    ) -> None:
        self.penalties = penalties
        self.kernel_penalties = kernel_penalties
        self.gamma = gamma
        self.random_state = random_state

    def _learner(self) -> Learner:
        if min((*self.penalties, *self.kernel_penalties), default=0) <= 0 or self.gamma <= 0:
            raise InputError("Give at least one penalty. The penalties and gamma must be above 0.")
        linear = View((_INPUT,), tuple(self.penalties))
        kernel = View((_INPUT,), tuple(self.kernel_penalties), gamma=self.gamma)
        views = [view for view in (linear, kernel) if view.penalties]
        return RidgeEnsemble(views, seed=self.random_state)


class NetworkClassifier(_LearnerClassifier):
    """Trains any torch module that maps a float32 batch of X to logits.

    `module` is a module, which is copied and left as it is, or a function from a `Shape` to a new
    one, such as the class `EEGNet`. `augmentation` varies each training batch. The best weights
    so far are kept in the folder `checkpoints`. The other settings are those of `Training`.
    After fitting, `learner_.details()` has the loss curves and `learner_.networks` the modules.
    """

    def __init__(
        self,
        module: "nn.Module | Callable[[Shape], nn.Module]",
        *,
        epochs: int = _USUAL.epochs,
        batch_size: int = _USUAL.batch_size,
        learning_rate: float = _USUAL.learning_rate,
        schedule: str = _USUAL.schedule,
        weight_decay: float = _USUAL.weight_decay,
        label_smoothing: float = _USUAL.label_smoothing,
        balance: bool = _USUAL.balance,
        patience: int | None = _USUAL.patience,
        inner_folds: int = _USUAL.inner_folds,
        members: int = _USUAL.members,
        device: str = _USUAL.device,
        precision: str = _USUAL.precision,
        augmentation: "Augmentation | None" = None,
        checkpoints: str | PathLike[str] | None = None,
        random_state: int = 0,
    ) -> None:
        self.module = module
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.weight_decay = weight_decay
        self.label_smoothing = label_smoothing
        self.balance = balance
        self.patience = patience
        self.inner_folds = inner_folds
        self.members = members
        self.device = device
        self.precision = precision
        self.augmentation = augmentation
        self.checkpoints = checkpoints
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _learner(self) -> Learner:
        from soundmind.learn.networks.learner import NetworkLearner
        from soundmind.learn.networks.trainer import Trainer

        settings = self.get_params(deep=False)
        training = Training(
            **{key: settings[key] for key in settings.keys() & Training.model_fields}
        )
        trainer = Trainer(
            training, (_INPUT,), {_INPUT: self.augmentation} if self.augmentation else {}
        )
        folder = None if self.checkpoints is None else Path(self.checkpoints).expanduser()
        return NetworkLearner(self._build, trainer, seed=self.random_state, checkpoints=folder)

    def _build(self, train: Windows) -> "nn.Module":
        from torch import nn

        from soundmind.nets.network import Shape

        if isinstance(self.module, nn.Module):
            return deepcopy(self.module)
        channels = self._shape[-2] if len(self._shape) > 1 else 1
        return self.module(Shape(channels, self._shape[-1], train.target.width))
