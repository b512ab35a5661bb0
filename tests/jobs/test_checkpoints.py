import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from soundmind.jobs.checkpoints import digest_of, load, remembered, save

RECORD = {"numbers": np.arange(50, dtype=np.float32), "more": {"state": 2**100, "loss": [0.1]}}


def is_record(found):
    np.testing.assert_equal(found, RECORD)
    return found["numbers"].dtype == np.float32


def test_work_is_done_once(tmp_path):
    calls = []
    for _ in range(2):
        assert is_record(remembered(lambda: calls.append(1) or RECORD, tmp_path / "a"))
    assert len(calls) == 1


@given(place=st.floats(0, 0.999), cut=st.booleans())
def test_a_damaged_checkpoint_is_missing_and_never_wrong(tmp_path_factory, place, cut):
    path = tmp_path_factory.getbasetemp() / "damaged"
    save(path, RECORD)
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= 0x55
    path.write_bytes(content[:at] if cut else content)
    found = load(path)
    assert found is None or is_record(found)


def test_work_goes_on_where_it_cannot_be_saved(tmp_path, capsys):
    assert is_record(remembered(lambda: RECORD, tmp_path / "gone" / "a"))
    assert "cannot be resumed" in capsys.readouterr().err


def test_a_digest_sees_the_middle_of_a_long_array():
    first, second = np.zeros((2, 10_000))
    second[5000] = 1
    assert digest_of(first) != digest_of(second)
    assert digest_of(first) == digest_of(first.copy())
