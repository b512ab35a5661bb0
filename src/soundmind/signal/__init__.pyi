from .cleaning import calibrate as calibrate
from .filters import band_pass as band_pass
from .ica import fast_ica as fast_ica
from .resampling import resample as resample
from .sifting import emd as emd
from .windows import cut_windows as cut_windows
