"""How a network is trained. It imports no torch, so that recipes can list these settings."""

from typing import Annotated, Literal

from pydantic import Field

from soundmind.data.dataset import Dataset
from soundmind.learn.settings import Settings

# A weight that shrinks by a smaller share stays as it is in float32.
_LEAST_STEP = 2**-25

# Named, so that a recipe can change a default and keep the limits and the help.
Epochs = Annotated[int, Field(ge=1, description="The most passes over the training windows.")]
BatchSize = Annotated[int, Field(ge=2, description="The most windows in a step.")]
LearningRate = Annotated[float, Field(gt=0, description="The rate at the schedule's peak.")]
WeightDecay = Annotated[float, Field(ge=0, description="Applied in the optimiser's own way.")]
Patience = Annotated[
    int | None,
    Field(ge=1, description="Stop after so many epochs with no gain. With none, keep the last."),
]
Smoothing = Annotated[
    float, Field(ge=0, lt=1, description="The share of a label that is spread over all classes.")
]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Members = Annotated[
    int,
    Field(ge=1, le=20, description="Networks to average. Each holds out another inner fold."),
]
InnerFolds = Annotated[
    int,
    Field(ge=2, description="A network holds out one in so many groups, to stop and calibrate."),
]


class Training(Settings):
    epochs: Epochs = 30
    batch_size: BatchSize = 32
    learning_rate: LearningRate = 1e-3
    optimiser: Literal["adamw", "adam"] = "adamw"
    """adamw shrinks all weights but biases and norms; adam adds the decay to every gradient."""
    schedule: Literal["cosine", "constant"] = "cosine"
    """cosine warms up for a tenth of the steps and then falls to zero; or constant."""
    weight_decay: WeightDecay = 0.01
    label_smoothing: Smoothing = 0.0
    balance: bool = True
    """Draw all classes equally often, and all items of a class."""
    augment: bool = True
    """Vary the training batches, in the recipe's own way."""
    patience: Patience = 10
    inner_folds: InnerFolds = 5
    members: Members = 1
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    """auto, cpu, cuda, cuda:N or mps. auto takes a GPU if there is one."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto trains in bfloat16 where the hardware has it and the network gains. Or either name."""

    def unused(self, dataset: Dataset) -> set[str]:
        unused = super().unused(dataset)
        if self.optimiser == "adamw" and 0 < self.learning_rate * self.weight_decay < _LEAST_STEP:
            unused.add("weight_decay")
        if self.inner_folds < self.members:
            unused.add("inner_folds")
        if dataset.target.task == "regression":
            unused.add("label_smoothing")
        return unused

    @property
    def inner_fold_count(self) -> int:
        """Enough for each member to hold out another."""
        return max(self.inner_folds, self.members)
