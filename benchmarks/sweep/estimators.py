"""The estimators of `soundmind.learn`: fitting, and then predicting or transforming."""

import numpy as np
import skorch
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import SVC
from torch import nn

from soundmind import learn

from .causes import sampled
from .race import Race, row

EPOCHS = 4


def labelled(inputs, rows, *shape):
    """Rows of two classes that differ in their mean, their labels, and a description."""
    x = inputs.noise(inputs.about(rows), *shape).astype(np.float32)
    y = np.arange(len(x)) % 2
    x[y == 1] += 1
    return x, y, " x ".join(f"{size:,}" for size in x.shape)


def mostly_alike(ours, theirs):
    return np.mean(ours == theirs) > 0.9


@row("RidgeEnsembleClassifier", "Python", "scikit-learn")
def ridge_ensemble(inputs, large):
    x, y, label = labelled(inputs, 3000 if large else 200, 200)
    groups = np.arange(len(x)) // 10

    def theirs():
        """The same three members, each calibrated on groups that it did not see."""
        folds = list(GroupKFold().split(x, y, groups))
        members = RidgeClassifier(0.2 * len(x)), RidgeClassifier(2 * len(x)), SVC()
        pipelines = (make_pipeline(StandardScaler(), member) for member in members)
        fitted = (CalibratedClassifierCV(p, cv=folds, ensemble=False).fit(x, y) for p in pipelines)
        return sum(member.predict_proba(x) for member in fitted).argmax(axis=1)

    return Race(
        label,
        lambda: learn.RidgeEnsembleClassifier().fit(x, y, groups).predict(x),
        theirs,
        agree=mostly_alike,
    )


@row("NetworkClassifier", "Python", "skorch")
def network(inputs, large):
    x, y, label = labelled(inputs, 1500 if large else 150, 8, 256)

    def module():
        torch.manual_seed(0)
        layers = nn.Conv1d(8, 32, 15), nn.ELU(), nn.AdaptiveAvgPool1d(4), nn.Flatten()
        return nn.Sequential(*layers, nn.Linear(128, 2))

    alike = {"batch_size": 32, "device": "cpu"}
    ours = learn.NetworkClassifier(module(), epochs=EPOCHS, learning_rate=3e-3, **alike)
    alike |= {"criterion": nn.CrossEntropyLoss, "optimizer": torch.optim.AdamW, "verbose": 0}

    def theirs():
        net = skorch.NeuralNetClassifier(module(), max_epochs=EPOCHS, lr=3e-3, **alike)
        return net.fit(x, y).predict(x)

    return Race(
        f"{label}, {EPOCHS} epochs",
        lambda: ours.fit(x, y).predict(x),
        theirs,
        agree=mostly_alike,
        cause=sampled({"inside torch": ["/torch/"]}),
    )


@row("SelfTraining", "Python", "scikit-learn")
def self_training(inputs, large):
    x, y, label = labelled(inputs, 20_000 if large else 200, 50)
    known = np.where(np.arange(len(y)) < len(y) // 5, y, -1)
    ours = learn.SelfTraining(LogisticRegression(), threshold=0.8, rounds=3)
    theirs = SelfTrainingClassifier(LogisticRegression(), threshold=0.8, max_iter=3)
    return Race(
        label,
        lambda: ours.fit(x, known).predict_proba(x),
        lambda: theirs.fit(x, known).predict_proba(x),
        tolerance=1e-4,
        cause=sampled({"in the classifier that both are given": ["linear_model/"]}),
    )


@row("PearsonPcaSelector", "Python")
def selector(inputs, large):
    x, _, label = labelled(inputs, 20_000 if large else 200, 19 * 13)
    return Race(label, lambda: learn.PearsonPcaSelector(per_channel=13).fit_transform(x))


@row("ConvolutionalRBM", "Python")
def rbm(inputs, large):
    x, _, label = labelled(inputs, 2000 if large else 200, 19 * 11)
    machine = learn.ConvolutionalRBM(columns=11, epochs=EPOCHS, random_state=0)
    return Race(f"{label}, {EPOCHS} epochs", lambda: machine.fit_transform(x / x.std()))
