import pytest

from soundmind import InputError
from soundmind.storage import output_file


def write(path, *, force=False, meanwhile=lambda: None):
    with output_file(path, force=force) as partial:
        partial.write_text("ours")
        meanwhile()


def test_a_file_is_replaced_only_by_force(tmp_path):
    write(path := tmp_path / "new" / "a.csv")
    path.write_text("theirs")
    with pytest.raises(InputError, match="--force"):
        write(path)
    assert path.read_text() == "theirs"
    write(path, force=True)
    assert path.read_text() == "ours"


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    path = tmp_path / "a.csv"
    with pytest.raises(InputError, match="--force"):
        write(path, meanwhile=lambda: path.write_text("theirs"))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.parametrize(("name", "cause"), [("", "is a folder"), ("file/a.csv", "is a file")])
def test_force_does_not_clear_the_way(tmp_path, name, cause):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=cause):
        write(tmp_path / name, force=True)
