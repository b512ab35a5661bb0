"""Fits as a run does them, for tests that look inside the learner."""

import numpy as np

from soundmind.learn.calibration import CalibratedLearner


def classifier_of(study, windows):
    return CalibratedLearner.fit(study.new_learner(), study.with_inner_groups(windows))


def first_fold(study):
    """The fitted learner, the probabilities of the tested windows, and their accuracy."""
    train, test = study.fold_windows(study.split.folds[0])
    classifier = classifier_of(study, train)
    found, _ = classifier.predict(test)
    return classifier.learner, found, np.mean(found.argmax(axis=1) == test.y)
