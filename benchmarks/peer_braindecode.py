"""braindecode's EEGNet on the ADHD table. Run by peers.py in braindecode's own environment.

python peer_braindecode.py train TABLE FOLDER
python peer_braindecode.py predict FOLDER FILE
"""

import csv
import sys
from pathlib import Path

import numpy as np
import torch
from braindecode.models import EEGNet
from scipy.io import loadmat
from scipy.signal import butter, sosfiltfilt

RATE, WINDOW, EPOCHS, BATCH = 128, 512, 10, 64


def windows_of(path):
    (samples,) = (value for key, value in loadmat(path).items() if not key.startswith("_"))
    signal = sosfiltfilt(butter(4, (1, 45), "bandpass", fs=RATE, output="sos"), samples.T)
    count = signal.shape[1] // WINDOW
    windows = signal[:, : count * WINDOW].reshape(len(signal), count, WINDOW).swapaxes(0, 1)
    scaled = (windows - windows.mean(-1, keepdims=True)) / windows.std(-1, keepdims=True)
    return torch.tensor(scaled, dtype=torch.float32)


def new_network():
    return EEGNet(n_chans=19, n_outputs=2, n_times=WINDOW)


def fit(windows, labels):
    network = new_network().train()
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(windows[batch]), labels[batch]).backward()
            optimiser.step()
    return network.eval()


@torch.no_grad()
def classify(network, windows):
    return int(network(windows).softmax(1).mean(0).argmax())


def train(table, folder):
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.model_selection import StratifiedKFold

    torch.manual_seed(0)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    children = [windows_of(table.parent / row["path"]) for row in rows]
    labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
    predicted = np.empty_like(labels)
    for training, test in StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels):
        targets = np.repeat(labels[training], [len(children[index]) for index in training])
        network = fit(torch.cat([children[index] for index in training]), torch.tensor(targets))
        predicted[test] = [classify(network, children[index]) for index in test]
    torch.save(network.state_dict(), folder / "eegnet.pt")
    print(balanced_accuracy_score(labels, predicted))


def predict(folder, file):
    network = new_network()
    network.load_state_dict(torch.load(folder / "eegnet.pt"))
    print(classify(network.eval(), windows_of(file)))


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*map(Path, sys.argv[2:]))
