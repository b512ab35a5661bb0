"""Times every command, public function and HTTP route beside its peer, and prints a table.

    pip install -e '.[dev]' antropy emd EntropyHub faster-whisper mne-features neurokit2 \\
        pyriemann skl2onnx skorch
    SOUNDMIND_DATA=FOLDER python -m benchmarks.sweep ['CLI predict|entropy']

It downloads Whisper `base` and the encoders of `auto` if they are missing. It fails if a public
name has no row, if `--help` takes 0.2 s, if we and a peer disagree on a result, or if we are not
twice as fast and the row measures no cause. docs/reference/results.md has a summary.

The signals are simulated, except Whisper's. The code was tuned on `--seed 1`. Each time is the
least of several runs, taken in turn with the peer's and with no cached features. A command's time
includes the start of its process. The ratio is the peer's time over ours.

The peers:

- Where a library has the same function, that is the peer. EMD and the cleaning follow rules of
  their own, so their results are not compared. Fuzzy entropy is compared with EntropyHub's.
- The peer of a workflow is a script in by_hand.py. It computes the same kinds of feature for one
  logistic regression, and has no checks, calibration, audit or report.
- A detector's peer fits one such regression for each class, and joins the windows that pass 0.5
  into events. The peer of `adapt` only centres the features on the new sample.
- transformers runs Whisper `base` in 32 bits, with every window padded to 30 s, or for a detector
  on 30 s of the file at a time. `auto` runs two other encoders, in 8 bits and on the window alone.
- mne-features computes eight of our 13 features.
"""
