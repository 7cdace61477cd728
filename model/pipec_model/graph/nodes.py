"""The process graph as typed data. The JSON Schema is generated from these classes.

A type is written as in a `.pipe` file, an expression is CEL text, and a time is in seconds. The compiler spells out
`order`, `units`, `body` and `alternatives`; validation works them out for a graph that leaves them absent.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, field

from pipec_grammar.errors import MAX_SECONDS
from pipec_grammar.literals import MAX_INT
from pipec_model.graph.triggers import Trigger

FORMAT = "pipec.graph/1"
MAX_NODES = 250_000
MAX_NAME_LENGTH = 200

INPUT = "input"
OUTPUT = "output"
AFTER = "after"
OK = "ok"
ERROR = "error"
VALUE = "value"
OTHERWISE = "otherwise"
END = "end"
DONE = "done"
ITEM = "item"
START = "start"
INDEX = "index"
ITEMS = "items"
KEY = "key"
CONCURRENCY = "concurrency"
BODY_PORTS = (ITEM, START, INDEX)
EXPRESSION_SUFFIX = ".$"

NodeId = Annotated[str, Meta(pattern=r"^[^/\[\]\x00-\x1f]+$", max_length=MAX_NAME_LENGTH)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
FilePath = Annotated[str, Meta(pattern=r"^[^\x00]*$")]
Line = Annotated[int, Meta(ge=1, le=10**9)]


class Part(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Position(Part, kw_only=True):
    """Where a node is declared. `file` is relative to the graph's folder; `action_line` is where its action begins.

    `action_file` is where its script or template was read from, if that has a file of its own.
    """

    file: FilePath
    line: Line
    column: Line = 1
    action_line: Line | None = None
    action_file: FilePath | None = None


class Port(Part, kw_only=True):
    """A typed input, output or record field. On a `File` or `Dir` result, the default is the file's name.

    `expression` is an argument: it gives a node's input or a pipeline's output its value, from the edges that enter
    the port with an `alias`. `source` is where it is written.
    """

    type: str
    default: Any = UNSET
    default_expression: str | None = field(default=None, name="default.$")
    expression: str | None = field(default=None, name="value.$")
    source: Position | None = None
    gather: bool = False
    doc: str = ""

    @property
    def has_default(self) -> bool:
        return self.default is not UNSET or self.default_expression is not None


class Edge(Part, kw_only=True):
    """Into `after` an edge only orders. Into an input it carries the value of its source's `port`.

    With an `alias`, it carries that value to the expression of `input`, a port or a case, which reads it by that name.
    Then `ok` carries a record of all outputs, and each loop that the edge leaves makes a list of its passes' values.
    """

    source: str = field(name="from")
    port: str = OK
    target: str = field(name="to")
    input: str = AFTER
    alias: str | None = field(default=None, name="as")


class Arguments(Part, kw_only=True):
    """What a stage or callee receives. `vars` names the node's inputs or, failing that, frame variables.

    `types` gives the type of a computed argument, so that a file in it arrives as one.
    """

    const: dict[str, Any] = {}
    vars: dict[str, str] | list[str] = {}
    types: dict[str, str] = {}


class AllInputs(Arguments):
    """Stands for `arguments` that are left out, until validation spells them out as the node's inputs."""


class Program(Part, kw_only=True):
    """The code of a shell, Python, template or fail stage: `text` itself, or a Python `module:function`."""

    text: str | None = None
    function: str | None = None
    html: bool = False


class Retry(Part, kw_only=True):
    times: Annotated[int, Meta(ge=0, le=MAX_INT)]
    backoff: Seconds = 1.0
    on: list[str | int] = []


class Environment(Part, kw_only=True):
    """The software of a script or of Python code. `file` and a local `image` start at the folder of the node's module.

    `pip` has `requirements` or a `file` of them, `conda` has a `file`, and `container` has an `image`.
    """

    kind: Literal["pip", "conda", "container"]
    requirements: list[FilePath] = []
    file: FilePath | None = None
    image: FilePath | None = None


class Send(Part, kw_only=True):
    value: str
    each: bool = False


class BaseNode(Part, kw_only=True, tag_field="type"):
    """`outputs` maps a port or a result's field to a frame variable.

    Each list in `alternatives` holds ordering sources, as `node.port`, any of which stands in for the others.
    `module` is the imported file that declared the node, relative to the graph's folder: the node's Python code is
    found beside it, and its state variables and constants are that file's. `uses` names its declaration, where the id
    does not. `meta` means nothing to a run.
    """

    id: NodeId
    uses: str | None = None
    doc: str = ""
    meta: Any = None
    inputs: dict[str, Port] = {}
    outputs: dict[str, str] = {}
    consume: list[str] = []
    expose: dict[str, str] = {}
    next: str | list[str] | None = None
    parallel: bool = False
    alternatives: list[list[str]] | None = None
    module: FilePath = ""
    source: Position | None = None


class TaskNode(BaseNode, kw_only=True):
    """`result` is one type, which takes the whole result as `value`, or named ports. Absent, any fields may come.

    `needs` gives an expression, over the inputs and `attempt`, for `cpus`, `memory`, `gpus`, `time` or a named count.
    """

    result: str | dict[str, Port] | None = None
    returns: str | None = field(default=None, name="return")
    sets: dict[str, str] = field(default={}, name="set")
    send: list[Send] = []
    retry: Retry | None = None
    timeout: Seconds | None = None
    secrets: list[str] = []
    idempotent: bool = False
    always: bool = False
    placement: str | None = None
    needs: dict[str, str] = {}


class StageNode(TaskNode, kw_only=True, tag="stage"):
    """Does work, by running a registered stage."""

    stage: str
    program: Program | None = None
    arguments: Arguments = field(default_factory=AllInputs)
    slots: Annotated[int, Meta(ge=1, le=MAX_INT)] = 1
    cache: bool = False
    env: Environment | None = None


class CallNode(TaskNode, kw_only=True, tag="call"):
    """Runs one of the graph's `pipelines`."""

    pipeline: str
    arguments: Arguments = field(default_factory=AllInputs)


class AskNode(TaskNode, kw_only=True, tag="ask"):
    """Waits for a person. `question` is a template and `choices` an expression."""

    question: str
    choices: str | None = None


class WaitNode(TaskNode, kw_only=True, tag="wait"):
    """Waits for a signal. `key` is an expression."""

    signal: str
    key: str | None = None


class SignalNode(TaskNode, kw_only=True, tag="signal"):
    """Wakes a waiter. `key` and `data` are expressions."""

    signal: str
    key: str | None = None
    data: str | None = None


class SleepNode(TaskNode, kw_only=True, tag="sleep"):
    """Waits for a time."""

    seconds: Seconds


class Case(Part, kw_only=True):
    """The nodes of `body` are skipped unless this case is taken."""

    name: str
    when: str
    body: list[str] = []
    source: Position | None = None


class ControlNode(BaseNode, kw_only=True):
    """With several inputs, `first` names the first, since tools reorder a JSON object. Validation puts it there."""

    first: str | None = None


class SwitchNode(ControlNode, kw_only=True, tag="switch"):
    """Leaves by the port of the first true case, or by `otherwise`, which carries its first input."""

    cases: list[Case]
    otherwise: list[str] = []


class LoopNode(ControlNode, kw_only=True):
    """Runs the nodes of `body` once a pass. `end` is the value that a pass gives back, if it gives one."""

    body: list[str] | None = None
    end: Port | None = None


class ListLoopNode(LoopNode, kw_only=True):
    concurrency: str | None = None


class MapNode(ListLoopNode, kw_only=True, tag="map"):
    """Gives a new element for each of its first input's."""


class FilterNode(ListLoopNode, kw_only=True, tag="filter"):
    """Keeps the elements of its first input whose pass gives true."""


class ForeachNode(ListLoopNode, kw_only=True, tag="foreach"):
    """Runs a pass for each element of its first input."""


class WhileNode(LoopNode, kw_only=True, tag="while"):
    """Repeats while `condition` holds, carrying its first input from pass to pass."""

    condition: str | None = None
    limit: str | None = None
    fail_at_limit: bool = False


class ForNode(LoopNode, kw_only=True, tag="for"):
    """Runs a pass for each element of its input `items`, side by side if it is `parallel`.

    It may have the inputs `concurrency` and `key`. The expression of `key` names each pass, and reads the element as
    `variable`.
    """

    variable: str = ITEM


class LetNode(BaseNode, kw_only=True, tag="let"):
    """Gives its input `value` as its port `value`."""


class EndNode(BaseNode, kw_only=True, tag="end"):
    """Marks where a path ends, and does nothing."""


Node = (
    StageNode
    | CallNode
    | AskNode
    | WaitNode
    | SignalNode
    | SleepNode
    | SwitchNode
    | MapNode
    | FilterNode
    | ForeachNode
    | WhileNode
    | ForNode
    | LetNode
    | EndNode
)


class Flow(Part, kw_only=True):
    """One pipeline. `nodes` are in written order, and `order` lists them as the lane takes them.

    Edges may start at `input` and finish at `output`. An output with no edge is read from the frame by its name.
    `unnamed` marks the one output of `-> T`. Each of `units` lists nodes that channels join.
    """

    doc: str = ""
    meta: Any = None
    module: FilePath = ""
    inputs: dict[str, Port] = {}
    outputs: dict[str, Port] = {}
    unnamed: bool = False
    nodes: list[Node]
    edges: list[Edge] = []
    order: list[str] | None = None
    units: list[list[str]] | None = None


class StateVariable(Part, kw_only=True):
    type: str
    initial: Any
    persistent: bool = False
    doc: str = ""


class Constant(Part, kw_only=True):
    type: str
    value: Any
    doc: str = ""


class Graph(Flow, kw_only=True):
    """A pipeline with all that it calls.

    `folder` holds its Python code, and is relative to the graph's file or, with none, to the current folder. `file`
    is the source's name there. The keys of `state` and `constants` come from `state_key`.
    """

    schema: str | None = field(default=None, name="$schema")
    format: str
    name: NodeId
    # A factory has it always written. msgspec omits a default by identity, which for text hangs on Python's version.
    folder: FilePath = field(default_factory=lambda: ".")
    file: FilePath | None = None
    types: dict[str, dict[str, Port]] = {}
    state: dict[str, StateVariable] = {}
    constants: dict[str, Constant] = {}
    pipelines: dict[str, Flow] = {}
    triggers: list[Trigger] = []


def state_key(module: str, name: str) -> str:
    """What `state.NAME`, or a constant's name, stands for in an expression of that module."""
    return f"{module}:{name}" if module else name


def all_nodes(graph: Graph) -> list[Node]:
    """A graph's own nodes, and those of the pipelines that it calls."""
    return [node for flow in (graph, *graph.pipelines.values()) for node in flow.nodes]


def all_edges(flow: Flow) -> list[Edge]:
    """A flow's edges, with those that `next` stands for."""
    return flow.edges + [
        Edge(source=node.id, target=target)
        for node in flow.nodes
        for target in ([node.next] if isinstance(node.next, str) else node.next or ())
    ]


def loop_of(flow: Flow) -> dict[str, str]:
    """The innermost loop of each node that is in one."""
    return {member: node.id for node in flow.nodes if isinstance(node, LoopNode) for member in node.body or ()}


def branch_of(flow: Flow) -> dict[str, tuple[str, str]]:
    """The switch and the case of each node that is directly in a branch."""
    return {
        member: (node.id, port)
        for node in flow.nodes
        if isinstance(node, SwitchNode)
        for port, members in (*((case.name, case.body) for case in node.cases), (OTHERWISE, node.otherwise))
        for member in members
    }


def variable_arguments(arguments: Arguments) -> dict[str, str]:
    return {name: name for name in arguments.vars} if isinstance(arguments.vars, list) else arguments.vars


def variable_written(field: str, value: str) -> str:
    """The variable that an entry of `outputs` writes: a computed entry has the name in its key."""
    return field.removesuffix(EXPRESSION_SUFFIX) if field.endswith(EXPRESSION_SUFFIX) else value
