"""The specialist's script for each kind of EEG study, on the items and folds of one of our runs.

    python peer_riemann.py KIND FOLDER PREDICTIONS.csv

It prints the balanced accuracy, and for two classes the AUC. `eeg_studies.py` runs it.
"""

import csv
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt, welch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

STIMULI_HZ = (13, 17, 21)
IMAGERY_BANDS_HZ = ((4, 8), (8, 12), (12, 16), (16, 20), (20, 26), (26, 32))
SEIZURE_RATE, SEIZURE_EDGES_HZ = 173.61, (0.5, 4, 8, 13, 20, 30, 45)


@cache
def read(path, band_hz):
    """The file's band-passed samples, with time last, and their rate."""
    if path.suffix == ".npz":
        with np.load(path) as file:
            samples, rate = file["data"], file["fs"].item()
    else:
        import edfio

        signals = edfio.read_edf(path).signals
        samples, rate = np.array([s.data for s in signals]), signals[0].sampling_frequency
    return sosfiltfilt(butter(4, band_hz, "bandpass", fs=rate, output="sos"), samples), rate


def trials(rows, band_hz):
    cut = []
    for row in rows:
        samples, rate = read(row["path"], band_hz)
        if "trial" in row:
            cut.append(samples[int(row["trial"]) - 1])
        else:
            start, stop = (round(float(row[edge]) * rate) for edge in ("start", "stop"))
            cut.append(samples[:, start:stop])
    length = min(trial.shape[-1] for trial in cut)
    return np.array([trial[:, :length] for trial in cut]), rate


def linear(*steps):
    return make_pipeline(*steps, LogisticRegression(class_weight="balanced", max_iter=1000))


def ssvep(rows):
    """Filter-bank CCA (Chen et al. 2015), told the frequencies. A classifier finds the rest."""
    scores = 0
    for number, low_hz in enumerate((10, 22, 34), 1):
        x, rate = trials(rows, (low_hz, 48))
        bases, correlations = np.linalg.qr(x.mT).Q, []
        for hz in STIMULI_HZ:
            angles = 2 * np.pi * hz / rate * np.outer(np.arange(x.shape[-1]), [1, 2, 3])
            waves = np.linalg.qr(np.hstack([np.sin(angles), np.cos(angles)])).Q
            correlations.append(np.linalg.svdvals(bases.mT @ waves)[:, 0])
        scores += (number**-1.25 + 0.25) * np.transpose(correlations) ** 2
    return scores, linear(StandardScaler())


def imagery(rows):
    """A tangent space for each band of a filter bank."""
    from pyriemann.estimation import Covariances
    from pyriemann.tangentspace import TangentSpace
    from sklearn.pipeline import make_union
    from sklearn.preprocessing import FunctionTransformer

    bands = [Covariances("scm").transform(trials(rows, band)[0]) for band in IMAGERY_BANDS_HZ]
    spaces = (
        make_pipeline(
            FunctionTransformer(np.take, kw_args={"indices": n, "axis": 1}), TangentSpace()
        )
        for n in range(len(bands))
    )
    return np.stack(bands, axis=1), linear(make_union(*spaces))


def p300(rows):
    """Xdawn covariances in their tangent space."""
    from pyriemann.estimation import XdawnCovariances
    from pyriemann.tangentspace import TangentSpace

    return trials(rows, (1, 30))[0], linear(XdawnCovariances(2, estimator="oas"), TangentSpace())


def seizure(rows):
    """Band powers and the shape of the waves, into extra trees."""
    from scipy.stats import kurtosis, skew
    from sklearn.ensemble import ExtraTreesClassifier

    x = np.array([np.load(row["path"]).ravel() for row in rows], float)
    frequencies, density = welch(x, SEIZURE_RATE)
    bands = np.split(density, frequencies.searchsorted(SEIZURE_EDGES_HZ), axis=1)[1:]
    columns = [np.log(band.mean(axis=1)) for band in bands]
    for order in range(3):
        z = np.diff(x - x.mean(axis=1, keepdims=True), order)
        crossings = np.diff(z > 0).mean(axis=1)
        columns += [skew(z, axis=1), kurtosis(z, axis=1), np.abs(z).mean(axis=1), crossings]
    return np.transpose(columns), ExtraTreesClassifier(300, random_state=0)


def main(kind, folder, predictions):
    with Path(predictions).open(encoding="utf-8-sig") as file:
        rows = [row | {"path": Path(folder, row["path"])} for row in csv.DictReader(file)]
    x, model = {each.__name__: each for each in (ssvep, imagery, p300, seizure)}[kind](rows)
    y = np.unique([row["label"] for row in rows], return_inverse=True)[1]
    folds = np.array([row["fold"] for row in rows])
    # With --per-subject, a fold is named PERSON/NUMBER.
    people = np.array([fold.rpartition("/")[0] for fold in folds])
    probabilities = np.empty((len(y), y.max() + 1))
    for fold in np.unique(folds):
        test = folds == fold
        train = ~test & (people == people[test][0])
        probabilities[test] = model.fit(x[train], y[train]).predict_proba(x[test])
    for person in np.unique(people):
        model.fit(x[people == person], y[people == person])
    auc = [roc_auc_score(y, probabilities[:, 1])] if y.max() == 1 else []
    print(balanced_accuracy_score(y, probabilities.argmax(axis=1)), *auc)


if __name__ == "__main__":
    main(*sys.argv[1:])
