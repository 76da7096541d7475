from .checks import check
from .grid import Outcome, run
from .prediction import predict
from .reporting import report
from .slots import Slot
from .standing import status
from .tables import table

__all__ = ["Outcome", "Slot", "check", "predict", "report", "run", "status", "table"]
