import json

import numpy as np
import simulated

import soundmind


def test_each_person_gets_a_score_and_the_split_that_their_sessions_allow(tmp_path, command):
    rng, rows = np.random.default_rng(0), []
    for subject, sessions, strength in ("ann", "12", 1), ("bob", "12", 0), ("cem", "1", 1):
        for session in sessions:
            labels, path = simulated.CLASSES * 15, f"{subject}{session}.edf"
            trials = [simulated.eeg(rng, label, 2, strength=strength) for label in labels]
            simulated.write_edf(tmp_path / path, np.hstack(trials))
            own = {"path": path, "subject": subject, "session": session}
            rows += [
                own | {"label": label, "start": 2 * number, "stop": 2 * number + 2}
                for number, label in enumerate(labels)
            ]
    table = simulated.write_rows(tmp_path / "study.csv", rows)
    status, output, _ = command("train", table, "-o", "run", "--per-subject", "--model", "classic")
    results = json.loads((tmp_path / "run/results.json").read_text())
    people = [(own["subject"], own["unseen"], own["items"]) for own in results["per_subject"]]
    assert status == 0
    assert people == [("ann", "session", 60), ("bob", "session", 60), ("cem", "block", 30)]
    assert [own["p_value"] < 0.05 for own in results["per_subject"]] == [True, False, True]
    assert results["split"]["folds"] == 2 + 2 + 5
    assert "for all but 1 of 3 people" in results["headline"]
    models = {name: soundmind.load(f"run/models/{name}.smind") for name in ("ann", "bob")}
    assert [model.manifest.calibration.beats_chance for model in models.values()] == [True, False]

    auc = f"The AUC is {results['auc']['value']:.3f}"
    for text in output, (tmp_path / "run/report.html").read_text(encoding="utf-8"):
        assert auc in text
        assert "better than chance for 2 of 3 subjects" in text
        assert f"{results['per_subject'][1]['balanced_accuracy']['high']:.1%}" in text
