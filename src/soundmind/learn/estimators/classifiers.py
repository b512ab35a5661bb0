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
        """Fit the classifier, and calibrate its probabilities on inner splits.

        Parameters
        ----------
        X : array_like, shape (rows, ...)
            The features or windows.
        y : array_like, shape (rows,)
            The class of each row.
        groups : array_like, shape (rows,), optional
            The person or source of each row. A group is never on both sides of an inner split.
            Without groups, the probabilities come out too sure for new people.

        Returns
        -------
        self
            The fitted classifier.
        """
        rows, targets = validate_data(self, X, y, **self._checks())
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y holds one class only. A classifier needs two or more.")
        check_consistent_length(rows, groups)
        self._shape = rows.shape[1:]
        self.learner_ = self._learner().fit(self._windows(rows, labels, groups))
        # It refers to X, which a saved estimator must not carry along.
        del self.learner_.held_out
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Give the calibrated probability of each class.

        Parameters
        ----------
        X : array_like, shape (rows, ...)
            Rows of the shape that `fit` was given.

        Returns
        -------
        ndarray, shape (rows, classes)
            In the order of `classes_`.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, **self._checks())
        if rows.shape[1:] != self._shape:
            raise InputError(
                f"The rows of X have shape {rows.shape[1:]}, but those that it was fitted on had "
                f"{self._shape}. Cut them alike."
            )
        return self.learner_.predict(self._windows(rows, np.full(len(rows), -1)))

    def predict(self, X: ArrayLike) -> Array:
        """Give the most probable class.

        Parameters
        ----------
        X : array_like, shape (rows, ...)
            Rows of the shape that `fit` was given.

        Returns
        -------
        ndarray, shape (rows,)
            Values of `classes_`.
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _windows(self, rows: Array, labels: Array, groups: ArrayLike | None = None) -> Windows:
        each, target = np.arange(len(rows)), Classes.numbered(len(self.classes_))
        group = each if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
        return Windows({_INPUT: rows}, each, each, group, labels, target)

    def _checks(self) -> dict[str, Any]:
        return {"dtype": np.float32, "allow_nd": self.__sklearn_tags__().input_tags.three_d_array}


class RidgeEnsembleClassifier(_LearnerClassifier):
    """Linear and Gaussian-kernel ridge regressions, blended into one classifier.

    This is the learner of the recipe `classic`. It takes (rows, features), which it standardises.
    Each penalty makes one member, and they are weighted by leaving out one group at a time.

    Parameters
    ----------
    penalties : sequence of float
        The ridge penalty of each linear member. A larger one gives a smoother fit.
    kernel_penalties : sequence of float
        The ridge penalty of each member with a Gaussian kernel.
    gamma : float
        How fast the kernel falls with the squared distance between standardised rows.
    random_state : int
        The seed with which rows are drawn as the landmarks of the kernel.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The labels, sorted.

    Methods
    -------
    fit, predict_proba, predict
        As in scikit-learn, and `fit` also takes groups.

    References
    ----------
    Williams and Seeger (2001). Using the Nyström method to speed up kernel machines.

    Examples
    --------
    >>> from soundmind.learn import RidgeEnsembleClassifier
    >>> y, people = np.arange(60) % 2, np.arange(60) // 6
    >>> X = np.random.default_rng(0).normal(size=(60, 5)) + 3 * y[:, None]
    >>> classifier = RidgeEnsembleClassifier().fit(X[:48], y[:48], groups=people[:48])
    >>> classifier.predict(X[48:52]).tolist()
    [0, 1, 0, 1]
    >>> classifier.predict_proba(X[48:]).shape
    (12, 2)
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

    X is not scaled. This estimator needs the extra `networks`.

    Parameters
    ----------
    module : torch.nn.Module or callable
        A module, which is copied and left as it is, or a function from a `Shape` to a new one, such
        as the class `EEGNet`.
    epochs : int
        The most passes over the training rows.
    batch_size : int
        The most rows in a step.
    learning_rate : float
        AdamW's rate at the schedule's peak.
    schedule : {"cosine", "constant"}
        "cosine" warms up for a tenth of the steps, and then falls to zero.
    weight_decay : float
        Shrinks all weights but biases and norms.
    label_smoothing : float
        The share of a label that is spread over all classes.
    balance : bool
        Whether to draw all classes equally often.
    patience : int or None
        Stop after this many epochs with no gain. With None, the last weights are kept.
    inner_folds : int
        A network holds out one in this many groups, to stop and to calibrate.
    members : int
        How many networks to average. Each holds out another inner fold.
    device : str
        "auto", "cpu", "cuda", "cuda:N" or "mps". "auto" takes a GPU if there is one.
    precision : {"auto", "float32", "bfloat16"}
        "auto" trains in bfloat16 where the hardware has it and the network gains.
    augmentation : callable, optional
        Varies each training batch.
    checkpoints : path, optional
        A folder in which each member's best weights so far are kept, as safetensors.
    random_state : int
        The seed of the weights, the batches and the inner splits.

    Attributes
    ----------
    classes_ : ndarray, shape (classes,)
        The labels, sorted.
    learner_ : object
        Its `details()` has the loss curves, and its `networks` are the trained modules.

    Methods
    -------
    fit, predict_proba, predict
        As in scikit-learn, and `fit` also takes groups.

    Examples
    --------
    >>> from soundmind.learn import NetworkClassifier
    >>> from soundmind.nets.eegnet import EEGNet
    >>> windows = np.random.default_rng(0).normal(size=(40, 4, 128))
    >>> y, people = np.arange(40) % 2, np.arange(40) // 4
    >>> classifier = NetworkClassifier(EEGNet, epochs=1).fit(windows, y, groups=people)
    >>> classifier.predict(windows).shape, classifier.predict_proba(windows).shape
    ((40,), (40, 2))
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
