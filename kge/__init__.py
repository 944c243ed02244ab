"""kge proposes the labels, aliases and descriptions that Wikidata lacks, and flags wrong ones.

`__init__.pyi` lists the public names. Each is imported on first use, to keep start-up fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
