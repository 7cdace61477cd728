"""surface.txt has a line for each name that a program may rely on. A release may add lines, and never drop one."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import typer

import pipec
from pipec.api.explaining import explanations
from pipec.cli import COMMANDS
from serving import serving

PROMISED = Path(__file__).with_name("surface.txt").read_text(encoding="utf-8").splitlines()


def check(kinds, found):
    promised, found = {line for line in PROMISED if line.split()[0] in kinds}, set(found)
    assert not promised - found, "These promises are broken:\n" + "\n".join(sorted(promised - found))
    assert not found - promised, "To promise these, add them to surface.txt:\n" + "\n".join(sorted(found - promised))


def test_exported_names():
    check(["export"], (f"export {line}" for name in pipec.__all__ for line in exported(name)))


def test_commands_and_flags():
    app = typer.Typer(add_completion=False)
    for name in COMMANDS:
        app.add_typer(import_module(f"pipec.cli.{name}").app)
    check(["command"], commands("command pipec", typer.main.get_command(app)))


def test_routes_and_their_json(tmp_path):
    with serving(tmp_path, {"main.pipe": "task Work {} pipeline Main { use Work }"}) as server:
        check(["route", "json"], routes(server.get("/openapi.json")))


def test_diagnostics():
    check(["diagnostic"], (f"diagnostic {each.code} {each.name}" for each in explanations()))


def exported(name):
    value = getattr(pipec, name)
    yield name
    if inspect.isclass(value):
        members = {*dir(value), *inspect.get_annotations(value)} - set(dir(Exception))
        yield from (f"{name}.{member}" for member in members if not member.startswith("_"))
        return
    for position, parameter in enumerate(inspect.signature(value).parameters.values()):
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = inspect.get_annotations(value, eval_str=True)[parameter.name].__args__
            yield from (f"{name}({keyword}=)" for keyword in options.__annotations__)
            continue
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}: "
        yield f"{name}({place}{parameter.name}{'' if parameter.default is parameter.empty else '='})"


def commands(words, command):
    yield words
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for position, argument in enumerate(arguments):
        yield f"{words} <{position}{'' if argument.required else '?'}{'...' if argument.nargs < 0 else ''}>"
    for option in command.params:
        if option not in arguments:
            for flag in (*option.opts, *option.secondary_opts):
                yield f"{words} {flag}{'' if option.is_flag else ' VALUE'}"
                yield from (f"{words} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{words} {name}", inner)


def routes(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = f"route {method.upper()} {path}"
            yield from (f"{route} ?{each['name']}" for each in operation.get("parameters", ()) if each["in"] == "query")
            if "requestBody" in operation:
                yield f"{route} takes {shapes_in(operation['requestBody'])}".strip()
            for status, reply in operation["responses"].items():
                if status != "default":
                    yield f"{route} gives {status} {shapes_in(reply)}".strip()
    for name, schema in document["components"]["schemas"].items():
        yield from (f"json {name}.{field}" for field in schema.get("properties", ()))


def shapes_in(schema):
    return " ".join(re.findall(r"#/components/schemas/(\w+)", str(schema)))
