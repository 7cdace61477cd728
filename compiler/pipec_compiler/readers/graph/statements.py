"""A task node's fields as the statements of a task."""

from collections.abc import Iterator

from msgspec import UNSET

from pipec_compiler import ir
from pipec_compiler.check.contracts import BROKEN_CONTRACT
from pipec_compiler.readers.graph.origins import Origin
from pipec_grammar import syntax
from pipec_grammar.expression import Name
from pipec_grammar.source import Span
from pipec_model.graph import nodes, stages
from pipec_model.graph.nodes import EXPRESSION_SUFFIX
from pipec_model.values.codes import WRONG_TYPE

_FLAGS = ("idempotent", "always", "cache", "temp", "isolated")


def read_statements(node: nodes.TaskNode, here: Origin) -> Iterator[syntax.Statement]:
    def start(field: str, keyword: str | None = None) -> tuple[Span, Name]:
        name = here.at(field).name(keyword or field)
        return name.span, name

    match node:
        case nodes.StageNode():
            yield from _stage(node, here)
            if node.slots != 1:
                yield syntax.Slots(*start("slots"), syntax.Number(here.at("slots").span, node.slots))
            if node.env is not None:
                yield from _env(node, node.env, here.at("env"))
        case nodes.CallNode():
            callee = here.at("pipeline").name(node.pipeline)
            yield syntax.Invoke(*start("type", "call"), callee, _arguments(node, here))
        case nodes.AskNode():
            yield syntax.Textual(*start("type", "ask"), here.at("question").text(node.question))
            if choices := here.expression(node, "choices"):
                yield syntax.Valued(*start("choices"), choices)
        case nodes.WaitNode() | nodes.SignalNode():
            word, data = (
                ("wait", None) if isinstance(node, nodes.WaitNode) else ("signal", here.expression(node, "data"))
            )
            yield syntax.Signal(*start("type", word), here.text(node.signal), here.expression(node, "key"), data)
        case nodes.SleepNode():
            yield syntax.Timed(*start("type", "sleep"), _duration(node, "seconds", here))
    if returns := here.expression(node, "returns", "return"):
        yield syntax.Valued(*start("return"), returns)
    for name in node.sets:
        origin, value = here.at("set", name), here.at("set").expression(node.sets, name)
        yield syntax.Assign(*start("set"), origin.name("state"), origin.name(name), value)
    for number, send in enumerate(node.send):
        yield syntax.Send(*start("send"), send.each, here.at("send", number).expression(send, "value"))
    if retry := node.retry:
        span, causes = here.at("retry").span, enumerate(retry.on)
        on = tuple(
            here.at("retry", "on", n).text(x) if isinstance(x, str) else syntax.Number(span, x) for n, x in causes
        )
        yield syntax.Retry(
            *start("retry"),
            syntax.Number(span, retry.times),
            _duration(retry, "backoff", here.at("retry")),
            on,
            retry.jitter,
        )
    if node.has_timeout:
        yield syntax.Timed(*start("timeout"), _duration(node, "timeout", here))
    if node.needs:
        amounts = (
            (here.at("needs", name).name(name), here.at("needs").expression(node.needs, name)) for name in node.needs
        )
        yield syntax.Needs(*start("needs"), tuple(syntax.Argument(name.span, name, value) for name, value in amounts))
    for number, name in enumerate(node.secrets):
        yield syntax.Textual(*start("secrets", "secret"), here.at("secrets", number).text(name))
    yield from (syntax.Flag(*start(flag)) for flag in _FLAGS if getattr(node, flag, False))


def _duration(part: nodes.Part, field: str, here: Origin) -> syntax.Duration:
    """Of a field in seconds, or of the expression that stands in its place."""
    computed = field + EXPRESSION_SUFFIX
    if expression := here.expression(part, f"{field}_expression", computed):
        return syntax.Duration(here.at(computed).span, expression)
    if (seconds := getattr(part, field)) is None:
        here.refuse(BROKEN_CONTRACT, f"it has neither `{field}` nor `{computed}`", "give it one of them")
    return here.at(field).duration(seconds or 0)


def _stage(node: nodes.StageNode, here: Origin) -> Iterator[syntax.Statement]:
    """The stages that a source's actions lower to are read as those actions."""
    keyword, program = stages.KEYWORDS.get(node.stage, "stage"), node.program or nodes.Program()
    arguments, name, code = _arguments(node, here), here.at("stage").name(node.stage), here.at("program")
    if keyword in ("stage", ""):
        if node.program:
            code.refuse(BROKEN_CONTRACT, f"`{node.stage}` takes no `program`", "remove it")
        if keyword or arguments:
            yield syntax.Invoke(name.span, here.at("stage").name("stage"), name, arguments)
        return
    is_function = node.stage == stages.PYTHON and program.function is not None
    if (program.text is None) != is_function or (program.function is not None) != is_function:
        holding = "either `text` or `function`" if node.stage == stages.PYTHON else "`text`, and no `function`"
        code.refuse(BROKEN_CONTRACT, f"`{node.stage}` needs its code in `program`", f"give it {holding}")
        program, is_function = nodes.Program(text="..."), False
    text = code.at("function").text(program.function or "") if is_function else code.at("text").text(program.text or "")
    yield syntax.Script(name.span, here.at("stage").name(keyword), text, is_function, program.html, arguments)


def _env(node: nodes.StageNode, env: nodes.Environment, here: Origin) -> Iterator[syntax.Statement]:
    allowed = {"pip": ("requirements", "file"), "conda": ("file",), "container": ("image",)}[env.kind]
    given = [field for field in ("requirements", "file", "image") if getattr(env, field) not in (None, [])]
    if len(given) != 1 or given[0] not in allowed:
        wanted = " or ".join(f"`{field}`" for field in allowed)
        here.refuse(BROKEN_CONTRACT, f"a `{env.kind}` environment has {wanted}, and nothing else", "give it just that")
        return
    texts = tuple(here.at(given[0]).text(text) for text in env.requirements or [env.file or env.image or ""])
    node.isolated |= env.kind == "container"
    yield syntax.Env(here.span, here.name("env"), env.kind, texts, env.kind == "pip" and env.file is not None)


def _arguments(node: nodes.StageNode | nodes.CallNode, origin: Origin) -> tuple[syntax.Argument, ...]:
    """This spells out `arguments` that are absent."""
    if isinstance(node.arguments, nodes.AllInputs):
        has_action = not isinstance(node, nodes.StageNode) or node.stage != stages.EMPTY
        node.arguments = nodes.Arguments(vars=list(node.inputs) if node.inputs and has_action else {})
    given, origin = node.arguments, origin.at("arguments")
    if any(key.endswith(EXPRESSION_SUFFIX) for key in given.vars):
        given.vars = nodes.variable_arguments(given)
    arguments: list[syntax.Argument] = []
    for section, entries in (("const", given.const), ("vars", nodes.variable_arguments(given))):
        for key, written in entries.items():
            here = origin.at(section, key)
            name = here.name(key.removesuffix(EXPRESSION_SUFFIX))
            if key == name.text:
                value = origin.at(section).data(entries, key) if section == "const" else ir.Passed(name.span, written)
            elif isinstance(written, str):
                value = origin.at(section).expression(entries, key)
            else:
                message = f"`{key}` must hold an expression, as text"
                here.refuse(WRONG_TYPE, message, f"for a literal, write `{name.text}`")
                value = ir.Data(name.span, UNSET)
            if (type := given.types.get(name.text)) is None:
                arguments.append(syntax.Argument(name.span, name, value))
            else:
                arguments.append(ir.TypedArgument(name.span, name, value, origin.at("types", name.text).type(type)))
    names = [each.name.text for each in arguments]
    for each in given.types.keys() - names:
        origin.at("types", each).unknown(BROKEN_CONTRACT, f"`types` names `{each}`, which is no argument", each, names)
    return tuple(arguments)
