"""EEG or sound recordings in; a classifier whose score holds on new people out."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that a prediction does not wait for what
# only training needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
