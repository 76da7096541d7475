"""The data layer. Names load on first use, so that commands which only read results never import torch."""

import lazy_loader

__all__ = ["Batch", "Dataset", "Features", "Graphs", "GraphshiftError", "Split", "import_file", "import_graphs", "load"]
__getattr__, __dir__, _ = lazy_loader.attach_stub(__name__, __file__)
