"""The process graph as typed data. `schema` describes it from these classes, and from each field's `#:` comment.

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
    """Where something is written in a source."""

    file: FilePath  #: Relative to the graph's folder.
    line: Line  #: Counted from 1.
    column: Line = 1  #: Counted from 1.
    action_line: Line | None = None  #: The line where a node's action begins.
    #: The file that its script or template was read from, if it has one of its own.
    action_file: FilePath | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Port(Part, kw_only=True):
    """A typed input, output or record field."""

    type: str  #: As in a source, such as `List<Order>` or `Text?`.
    default: Any = UNSET  #: A literal, for when no edge enters. On a `File` or `Dir` result it is the file's name.
    default_expression: str | None = field(default=None, name="default.$")  #: The default, as an expression.
    #: An expression that gives a node's input or a pipeline's output its value, from the edges that enter with `as`.
    expression: str | None = field(default=None, name="value.$")
    source: Position | None = None  #: Where that expression is written.
    gather: bool = False  #: Whether the edges bring single elements of a list.
    doc: str = ""  #: Documentation.

    @property
    def has_default(self) -> bool:
        return self.default is not UNSET or self.default_expression is not None


TypeDefinition = dict[str, Port] | list[str] | str


class Edge(Part, kw_only=True):
    """A connection. Into `after` it only orders, and into an input it carries a value."""

    source: str = field(name="from")  #: A node's id, or `input`.
    port: str = OK  #: The port that it leaves by. Every node has `ok` and `error`.
    target: str = field(name="to")  #: A node's id, or `output`.
    input: str = AFTER  #: The input that it enters, or a switch's case.
    #: The name by which the expression of `input` reads the value. With it, `ok` carries a record of all outputs, and
    #: each loop that the edge leaves makes a list of its passes' values.
    alias: str | None = field(default=None, name="as")


class Arguments(Part, kw_only=True):
    """What a stage or a called pipeline receives. A key that ends in `.$` holds an expression."""

    const: dict[str, Any] = {}  #: Literals, by the argument's name.
    vars: dict[str, str] | list[str] = {}  #: For each argument, an input of the node or else a variable.
    types: dict[str, str] = {}  #: The type of a computed argument, so that a file in it arrives as one.


class AllInputs(Arguments):
    """Stands for `arguments` that are left out, until validation spells them out as the node's inputs."""


class Program(Part, kw_only=True):
    """The code of a shell, Python, template or fail stage."""

    text: str | None = None  #: The script, the body of a Python function, or the template.
    function: str | None = None  #: In place of a body, a Python `module:function`.
    html: bool = False  #: Whether a template escapes its values for HTML.


class Retry(Part, kw_only=True):
    """How a failed step is tried again."""

    times: Annotated[int, Meta(ge=0, le=MAX_INT)]  #: The most further tries.
    backoff: Seconds = 1.0  #: The first wait, in seconds. It doubles with each try.
    #: In place of `backoff`, an expression over the inputs and `attempt` that gives a `Duration`.
    backoff_expression: str | None = field(default=None, name="backoff.$")
    jitter: bool = False  #: Whether each wait is cut by up to a half, at random.
    on: list[str | int] = []  #: Only for these error codes, exception names or exit codes.


class Environment(Part, kw_only=True):
    """The software of a script or of Python code. Its paths start at the folder of the node's module."""

    kind: Literal["pip", "conda", "container"]  #: What builds or runs it.
    requirements: list[FilePath] = []  #: The packages, for `pip`.
    file: FilePath | None = None  #: The file of requirements for `pip`, or of the environment for `conda`.
    image: FilePath | None = None  #: The image, for `container`.

    @property
    def names_a_path(self) -> bool:
        """Whether the image can only be a file or a folder."""
        image = self.image or ""
        return "://" not in image and (image.startswith((".", "/")) or image.endswith((".sif", ".simg", "/")))


class Send(Part, kw_only=True):
    """Items for the node's channel."""

    value: str  #: An expression that gives an item.
    each: bool = False  #: Whether it gives a list of items instead.


class BaseNode(Part, kw_only=True, tag_field="type"):
    """What every node has."""

    id: NodeId  #: Unique in its pipeline, and not `input` or `output`.
    uses: str | None = None  #: The name of its declaration, if the id is another.
    doc: str = ""  #: Documentation.
    meta: Any = None  #: Any data. It means nothing to a run.
    inputs: dict[str, Port] = {}  #: The ports that edges can enter.
    outputs: dict[str, str] = {}  #: The variable to write each port or field of the result to. Edges need none.
    consume: list[str] = []  #: Variables to drop once this node and their other readers have settled.
    expose: dict[str, str] = {}  #: A second name for each of these variables.
    next: str | list[str] | None = None  #: Ids of nodes that run after it: short for ordering edges.
    parallel: bool = False  #: Whether it starts as soon as it is ready, outside the lane.
    #: Lists of its ordering sources, as `node.port`. Any one in a list stands in for the others.
    alternatives: list[list[str]] | None = None
    #: The imported file that declared it, relative to the graph's folder. Its Python code is found beside that file,
    #: and its state and constants are that file's.
    module: FilePath = ""
    source: Position | None = None  #: Where it is declared.


class TaskNode(BaseNode, kw_only=True):
    """What every node with an action has."""

    #: One type, which takes the whole result as the port `value`, or named ports. If absent, any fields may come.
    result: str | dict[str, Port] | None = None
    returns: str | None = field(default=None, name="return")  #: An expression that gives the result.
    sets: dict[str, str] = field(default={}, name="set")  #: An expression for each state variable to write.
    send: list[Send] = []  #: What it sends on its channel.
    retry: Retry | None = None  #: How it is tried again.
    timeout: Seconds | None = None  #: The most seconds that one try may take.
    #: In place of `timeout`, an expression over the inputs and `attempt` that gives a `Duration`.
    timeout_expression: str | None = field(default=None, name="timeout.$")
    secrets: list[str] = []  #: The environment variables that it needs and that must never be stored.
    idempotent: bool = False  #: Whether it is safe to repeat after a crash.
    always: bool = False  #: Whether it also runs after a failure or a stop, to clean up.
    placement: str | None = None  #: The name under which the settings say where it runs.
    #: An expression, over the inputs and `attempt`, for `cpus`, `memory`, `gpus`, `time` or a named count.
    needs: dict[str, str] = {}

    @property
    def has_timeout(self) -> bool:
        return self.timeout is not None or self.timeout_expression is not None


class StageNode(TaskNode, kw_only=True, tag="stage"):
    """Does work, by running a registered stage."""

    stage: str  #: Its name, such as `ShellStage`. `pipec stages` lists them.
    program: Program | None = None  #: The code, for a stage that takes any.
    arguments: Arguments = field(default_factory=AllInputs)  #: If absent, the node's inputs.
    slots: Annotated[int, Meta(ge=1, le=MAX_INT)] = 1  #: How many of `--jobs` it takes.
    cache: bool = False  #: Whether later runs may reuse its result.
    env: Environment | None = None  #: The software that it runs in.
    temp: bool = False  #: Whether its files are deleted once the steps that read them have ended.
    isolated: bool = False  #: Whether it works in its own folder, with links to its input files.


class CallNode(TaskNode, kw_only=True, tag="call"):
    """Runs one of the graph's `pipelines`."""

    pipeline: str  #: A key of `pipelines`.
    arguments: Arguments = field(default_factory=AllInputs)  #: If absent, the node's inputs.


class AskNode(TaskNode, kw_only=True, tag="ask"):
    """Waits for a person."""

    question: str  #: A template.
    choices: str | None = None  #: An expression that gives the answers to offer.


class WaitNode(TaskNode, kw_only=True, tag="wait"):
    """Waits for a signal."""

    signal: str  #: The signal's name.
    key: str | None = None  #: An expression that gives the key which the signal must have.


class SignalNode(TaskNode, kw_only=True, tag="signal"):
    """Wakes a waiter."""

    signal: str  #: The signal's name.
    key: str | None = None  #: An expression that gives the waiter's key.
    data: str | None = None  #: An expression that gives what the waiter receives.


class SleepNode(TaskNode, kw_only=True, tag="sleep"):
    """Waits for a time."""

    seconds: Seconds | None = None  #: How long.
    #: In place of `seconds`, an expression that gives a `Duration`.
    seconds_expression: str | None = field(default=None, name="seconds.$")


class Case(Part, kw_only=True):
    """One way out of a switch."""

    name: str  #: The port that the switch then leaves by.
    when: str  #: The condition, as an expression.
    body: list[str] = []  #: The nodes that are skipped unless this case is taken.
    source: Position | None = None  #: Where the condition is written.


class ControlNode(BaseNode, kw_only=True):
    """What a switch and a loop have."""

    first: str | None = None  #: Which of several inputs is the first, since an object's keys have no order.


class SwitchNode(ControlNode, kw_only=True, tag="switch"):
    """Leaves by the port of the first true case, or by `otherwise`, which carries its first input."""

    cases: list[Case]  #: They are tried in order.
    otherwise: list[str] = []  #: The nodes that are skipped unless no case is taken.


class LoopNode(ControlNode, kw_only=True):
    """What every loop has."""

    body: list[str] | None = None  #: The nodes that run in each pass, less those of inner loops.
    end: Port | None = None  #: The value that a pass gives back, if it gives one.


class ListLoopNode(LoopNode, kw_only=True):
    concurrency: str | None = None  #: An expression that gives the most passes at once.


class MapNode(ListLoopNode, kw_only=True, tag="map"):
    """Gives a new element for each of its first input's."""


class FilterNode(ListLoopNode, kw_only=True, tag="filter"):
    """Keeps the elements of its first input whose pass gives true."""


class ForeachNode(ListLoopNode, kw_only=True, tag="foreach"):
    """Runs a pass for each element of its first input."""


class WhileNode(LoopNode, kw_only=True, tag="while"):
    """Repeats while `condition` holds, carrying its first input from pass to pass."""

    condition: str | None = None  #: An expression, tried before each pass.
    limit: str | None = None  #: An expression that gives the most passes.
    fail_at_limit: bool = False  #: Whether reaching `limit` fails the loop.


class ForNode(LoopNode, kw_only=True, tag="for"):
    """Runs a pass for each element of its input `items`, side by side if it is `parallel`.

    It may have the inputs `concurrency` and `key`. The expression of `key` names each pass, and reads the element as
    `variable`.
    """

    variable: str = ITEM  #: The name by which the expression of `key` reads the element.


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
    """One pipeline."""

    doc: str = ""  #: Documentation.
    meta: Any = None  #: Any data. It means nothing to a run.
    module: FilePath = ""  #: The imported file that declared it, relative to the graph's folder.
    inputs: dict[str, Port] = {}  #: What it takes. Edges leave them from `input`.
    outputs: dict[str, Port] = {}  #: What it gives. One that no edge enters is read from the variable of its name.
    unnamed: bool = False  #: Whether its only output, `value`, is the whole result, as with `-> T`.
    nodes: list[Node]  #: In written order.
    edges: list[Edge] = []  #: In written order.
    order: list[str] | None = None  #: Every node's id, as the lane takes them.
    units: list[list[str]] | None = None  #: Lists of the nodes that channels join.


class StateVariable(Part, kw_only=True):
    """A variable that expressions read as `state.NAME`."""

    type: str  #: As in a source.
    initial: Any  #: Its value until one is set.
    persistent: bool = False  #: Whether its value is kept between runs.
    shared: bool = False  #: Whether all runs read and write the stored value as they go. It implies `persistent`.
    doc: str = ""  #: Documentation.


class Constant(Part, kw_only=True):
    """A value that every expression of its module can read."""

    type: str  #: As in a source.
    value: Any  #: A literal.
    doc: str = ""  #: Documentation.


class Graph(Flow, kw_only=True):
    """A pipeline with all that it calls."""

    schema: str | None = field(default=None, name="$schema")  #: For editors. It means nothing to a run.
    format: str  #: The format, and its version.
    name: NodeId  #: The pipeline's name.
    # A factory has it always written. msgspec omits a default by identity, which for text hangs on Python's version.
    #: Where its Python code is, relative to the graph's file or else to the current folder.
    folder: FilePath = field(default_factory=lambda: ".")
    file: FilePath | None = None  #: The name of its source, in that folder.
    #: A record is an object of its fields, and a choice a list of its texts. Text names a built-in type, as in
    #: `File with ".bai"`, or `Time` where a record has taken that name.
    types: dict[str, TypeDefinition] = {}
    state: dict[str, StateVariable] = {}  #: By name, or as `module:name` for an imported file's.
    constants: dict[str, Constant] = {}  #: By name, or as `module:name` for an imported file's.
    pipelines: dict[str, Flow] = {}  #: Those that `call` nodes run, by name.
    triggers: list[Trigger] = []  #: What starts this pipeline while the graph is served.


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
