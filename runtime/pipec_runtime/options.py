"""How one attempt of a run is carried out."""

from typing import Literal

from msgspec import Struct

from pipec_model.graph.nodes import StageNode
from pipec_model.graph.stages import SHELL

DEFAULT_ITERATIONS = 100

ExecutorName = Literal["threads", "processes", "dask"]


class Options(Struct, kw_only=True, omit_defaults=True):
    """`jobs` of None means the number of CPUs or the largest `concurrency`. `budget` is in seconds.

    With `steps`, the attempt pauses after starting that many. `scheduler` is the address of a Dask cluster, and
    `prefixes` holds the command that wraps each placement's scripts. With `no_cache`, results still go into the cache.
    """

    jobs: int | None = None
    keep_going: bool = False
    no_cache: bool = False
    max_items: int = 1_000_000
    max_iterations: int | None = None
    max_nodes: int = 1_000_000
    budget: float | None = None
    runs_keep: int = 100
    sync: Literal["normal", "full"] = "normal"
    steps: int | None = None
    executor: ExecutorName = "threads"
    scheduler: str | None = None
    prefixes: dict[str, tuple[str, ...]] = {}

    def prefix_of(self, node: StageNode) -> tuple[str, ...]:
        return self.prefixes.get(node.placement, ()) if node.placement and node.stage == SHELL else ()
