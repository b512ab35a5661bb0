import numpy as np
import pytest


@pytest.fixture
def eeg():
    """Three channels of 1024 samples in microvolts, exact in text with two decimals."""
    return np.random.default_rng(0).integers(-8000, 8000, (3, 1024)) / 100
