"""The settings of the fatigue learner. It imports no learner, so that recipes can list them."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from soundmind.learn.networks.training import Epochs, LearningRate
from soundmind.learn.settings import Settings


class FatigueSettings(Settings):
    features: Annotated[int, Field(ge=1, le=13)] = 11
    """How many of a channel's 13 features the selection keeps."""
    crbm_filters: Annotated[int, Field(ge=0, le=256)] = 16
    """The C-RBM's filters. With 0 there is no C-RBM."""
    crbm_kernel: Annotated[int, Field(ge=1, le=13)] = 5
    """How many channels and features a filter spans."""
    crbm_epochs: PositiveInt = 5
    """The C-RBM's passes over the training windows."""
    hide_labels: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The share of training items to treat as unlabelled, such as 0.7."""
    rounds: Annotated[int, Field(ge=0, le=100)] = 3
    """The most rounds of self-training. With 0 no label is adopted."""
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """The probability above which the CNN's prediction is adopted as a label."""
    adopt: Literal["items", "windows"] = "items"
    """items adopts all windows of an item on their mean probability; windows, each by itself."""
    epochs: Epochs = 15
    learning_rate: LearningRate = 1e-3
    classifier: Literal["svm", "forest", "knn", "cnn"] = "svm"
    """svm, forest, knn, or cnn for the self-trained network itself."""
    svm_c: PositiveFloat = 6.0
    """The SVM's penalty on errors."""
    svm_gamma: PositiveFloat = 0.01
    """Of the SVM's kernel, as if its input were 11 standardised features."""
    trees: Annotated[int, Field(ge=1, le=2000)] = 30
    """In the forest."""
    depth: Annotated[int, Field(ge=1, le=50)] = 10
    """The most levels of a tree."""
    neighbours: Annotated[int, Field(ge=1, le=200)] = 15
    """The k of k-NN."""
