"""Finds a batch system by the name that a placement's `backend` gives."""

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_runtime.backends.batch.slurm import Slurm
from pipec_runtime.backends.batch.system import BatchSystem
from pipec_runtime.options import DASK, LOCAL

ENTRY_POINT_GROUP = "pipec.backends"
SLURM = "slurm"


def load_system(name: str) -> BatchSystem:
    if name == SLURM:
        return Slurm()
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINT_GROUP)
    if name not in offered.names:
        known = [LOCAL, DASK, SLURM, *sorted(offered.names)]
        nearest = nearest_name(name, known)
        advice = f"did you mean `{nearest}`?" if nearest else f"there are {listed(known)}"
        raise PipecError("input_invalid", f"there is no backend `{name}`; {advice}")
    try:
        system: BatchSystem = offered[name].load()()
    except Exception as error:
        cause = f"`{offered[name].value}` ({type(error).__name__}: {error})"
        raise PipecError("input_invalid", f"the backend `{name}` cannot be loaded from {cause}") from None
    return system
