"""What can be known to go wrong with a run's placements, needs and environments, before any step starts."""

from collections import Counter
from collections.abc import Iterator, Sequence

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_model.errors import PipecError
from pipec_model.graph import needs
from pipec_model.graph.nodes import Node, StageNode, TaskNode
from pipec_model.graph.stages import PYTHON, SHELL
from pipec_runtime.environments.folders import EnvironmentDir
from pipec_runtime.environments.recipes import recipe_of, unusable
from pipec_runtime.jobs.needs import fixed_amount, require_counts
from pipec_runtime.options import DASK, DEFAULT_PLACEMENT, Options
from pipec_runtime.plan import Plan


def require_resources(plan: Plan, options: Options) -> None:
    """An amount that depends on a step's inputs or try is judged when the step is about to start."""
    for flow in (plan.graph, *plan.graph.pipelines.values()):
        counts = {node.id: _fixed_counts(plan, node) for node in flow.nodes if isinstance(node, TaskNode)}
        try:
            for node in flow.nodes:
                who = f"`{_task(node)}` needs"
                require_counts(counts.get(node.id, {}), options.resources)
            for unit in flow.units or ():
                who = f"channels make {listed(unit)} work at once, and together they need"
                require_counts(sum((counts.get(name, Counter()) for name in unit), Counter[str]()), options.resources)
        except ValueError as error:
            raise PipecError("input_invalid", f"{who} {error}") from None


def _fixed_counts(plan: Plan, node: TaskNode) -> Counter[str]:
    names = (name for name in node.needs if name not in needs.BUILT_IN)
    return Counter({name: int(fixed_amount(node, name, plan.constants(node.module)) or 0) for name in names})


def require_environments(nodes: Sequence[Node], folder: str, options: Options, environments: EnvironmentDir) -> None:
    checked = set()
    for node in nodes:
        if not isinstance(node, StageNode) or node.env is None or options.no_env:
            continue
        try:
            use = recipe_of(node, folder), options.placement_of(node).backend
            if use not in checked:
                checked.add(use)
                environments.check(use[0], runs_here=not options.placement_of(node).is_batch)
        except (OSError, ValueError) as error:
            problem = unusable(_task(node), error)
            raise PipecError("input_invalid", f"{problem}. --no-env uses this machine's own software") from None


def placement_warnings(plan: Plan, nodes: Sequence[Node], options: Options) -> Iterator[str]:
    """For settings and `@name`s that would otherwise be dropped in silence."""
    tables = options.placements
    if not tables:
        return
    tasks = [node for node in nodes if isinstance(node, TaskNode)]
    placed = [node for node in tasks if isinstance(node, StageNode) and node.stage in (SHELL, PYTHON)]
    used = {node.placement or DEFAULT_PLACEMENT for node in (*placed, *(each for each in tasks if each.placement))}
    # To Dask, a name is a resource of its workers.
    for name in sorted(used - tables.keys() - {DEFAULT_PLACEMENT}) if options.executor != DASK else ():
        named = listed(dict.fromkeys(_task(node) for node in tasks if node.placement == name))
        nearest = nearest_name(name, tables)
        advice = f"; did you mean `@{nearest}`?" if nearest else ""
        yield f"the settings have no placement `{name}`, so it has no effect on {named}{advice}"
    for name, table in tables.items():
        if name not in used and name != DEFAULT_PLACEMENT:
            yield f"no task of `{plan.graph.name}` has `@{name}`, so that placement's settings are not used"
        elif table.options and not table.is_batch:
            yield f"the placement `{name}` has `options`, which only a batch `backend` such as slurm reads"
    for node in {_task(node): node for node in placed}.values():
        table, name = options.placement_of(node), node.placement or DEFAULT_PLACEMENT
        if table.prefix and node.stage == PYTHON:
            yield f"the `prefix` of the placement `{name}` wraps only scripts, and not the Python of `{_task(node)}`"
        if table.is_batch and plan.binding(node).has_channels:
            yield f"`{_task(node)}` has a channel, so it runs on this machine and not on {table.backend}"


def _task(node: Node) -> str:
    return node.uses or node.id
