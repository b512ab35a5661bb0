"""Arrays in, arrays out. Time is the last axis and leading axes pass through."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
