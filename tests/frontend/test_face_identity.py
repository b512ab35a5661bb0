import os
from types import SimpleNamespace

from soundmind.frontend.companions.face import FACE


def test_a_photograph_that_is_replaced_is_another_though_its_size_and_date_stay(tmp_path):
    source = SimpleNamespace(face=tmp_path / "a.png")
    source.face.write_bytes(b"first")
    before, first = source.face.stat(), FACE.identity(source)
    while source.face.stat().st_ctime_ns == before.st_ctime_ns:
        source.face.write_bytes(b"other")
    os.utime(source.face, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert FACE.identity(source) != first
