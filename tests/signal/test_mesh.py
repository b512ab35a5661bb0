import numpy as np
import pytest

from soundmind.signal.mesh import mesh_cells, mesh_weights


def test_electrodes_take_their_own_cell_or_the_nearest_free_one():
    assert mesh_cells(["Fp1", "T3", "Cz", "O2"]) == [(0, 3), (4, 0), (4, 4), (8, 5)]
    assert mesh_cells(["Fpz", "Fp1", "TP9", "AF8"]) == [(0, 4), (0, 3), (6, 0), (1, 6)]
    assert mesh_cells(["ch1", "Cz"])[0] != (4, 4)


@pytest.mark.parametrize("count", [1, 64, 128])
def test_no_channel_is_lost_and_interpolation_keeps_a_level_field_level(count):
    channels = [f"ch{number}" for number in range(count)]
    assert len(set(mesh_cells(channels))) == min(count, 81)
    sparse, filled = mesh_weights(channels), mesh_weights(channels, interpolate=True)
    assert sparse.any(axis=(0, 1)).all()
    np.testing.assert_allclose(filled.sum(axis=-1), 1)
    np.testing.assert_array_equal(filled[sparse.any(axis=-1)], sparse[sparse.any(axis=-1)])
