"""The table of settings. Flags, variables, keywords, keys in files and fields of requests all follow from it.

To add a setting, add a field to `Options` (or to `Placement`), annotated with its `Setting`. A run stores its
`Options`, so a field needs a default, and keeps its name once it is released.
"""

import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from msgspec import Struct, structs

from pipec_grammar.diagnostic import listed, nearest_name
from pipec_grammar.literals import DURATION_HELP, parse_duration, parse_size
from pipec_model.graph import needs
from pipec_model.graph.nodes import StageNode
from pipec_model.graph.stages import PYTHON, SHELL

DEFAULT_ITERATIONS = 100

ExecutorName = Literal["threads", "processes", "dask"]
Sync = Literal["normal", "full"]
ContainerEngine = Literal["apptainer", "podman", "docker", "bwrap"]

# The table of the tasks that have no `@name`.
DEFAULT_PLACEMENT = "default"
LOCAL, DASK = "local", "dask"


class Kind(Struct, frozen=True):
    """How a value is written. `read` gives what `Options` holds for it, or raises `ValueError`.

    `written` is the type of its flag and keyword. `read` also gets the folder where a relative path starts.
    """

    written: type
    metavar: str | None
    read: Callable[[Any, Path], Any]


class Setting(Struct, frozen=True):
    """Where a setting can be given. `help` may show the default as `{default}`.

    `flag` makes `--the-name` and a keyword of `pipec.run`, `file` a key in `pipec.toml`, `variable` the environment
    variable `PIPEC_THE_NAME`, and `request` a field of the `options` that a server's client may send.
    """

    kind: Kind
    help: str = ""
    short: str | None = None
    flag: bool = True
    file: bool = True
    variable: bool = False
    request: bool = False


def kind(written: type, metavar: str | None, wanted: str, fits: Callable[[Any], object] = lambda _: True) -> Kind:
    """A value that is kept as it is written, if it has that type and fits."""

    def read(value: Any, _: Path) -> Any:
        if not (isinstance(value, written) and isinstance(value, bool) == (written is bool) and fits(value)):
            raise ValueError(f"it must be {wanted}, not {value!r}")
        return value

    return Kind(written, metavar, read)


def count(least: int) -> Kind:
    return kind(int, "N", f"a whole number from {least}", lambda number: least <= number < 2**63)


def choice(*words: str) -> Kind:
    return kind(str, "|".join(words), listed(words, "or"), lambda word: word in words)


def named(each: Kind) -> Kind:
    """A table whose keys are the user's own names."""

    def read(table: Any, folder: Path) -> dict[str, Any]:
        return {name: _read_key(name, each, value, folder) for name, value in TABLE.read(table, folder).items()}

    return Kind(dict, None, read)


def table_of(holder: type[Struct]) -> Kind:
    """A table whose keys are the settings among a struct's fields. It is read as a dict, for profiles to add to."""
    return Kind(dict, None, lambda table, folder: read_table(holder, table, folder))


def _read_duration(value: Any, _: Path) -> float:
    if not isinstance(value, str):
        raise ValueError(f"it must be a duration as text, not {value!r}; {DURATION_HELP}")
    if not (seconds := parse_duration(value)):
        raise ValueError("it must be longer than zero")
    return seconds


def _read_memory(value: Any, _: Path) -> float:
    if not isinstance(value, str):
        raise ValueError(f'it must be a size as text, such as "16GB", not {value!r}')
    return needs.amount(needs.MEMORY, parse_size(value))


def _read_resources(table: Any, folder: Path) -> Any:
    counts = named(count(1)).read(table, folder)
    if built_in := sorted(counts.keys() & needs.BUILT_IN):
        advice = "`jobs`, `max_memory` and CUDA_VISIBLE_DEVICES say what this machine has"
        raise ValueError(f"`{built_in[0]}` is built in, and is no count that runs share; {advice}")
    return counts


def _read_words(value: Any, _: Path) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(word, str) and "\0" not in word for word in value):
        raise ValueError(f'it must be a list of words, each in quotes, such as ["--account", "lab"], not {value!r}')
    return tuple(value)


def _read_folder(value: Any, start: Path) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise ValueError(f"it must be the path of a folder, not {value!r}")
    return os.path.abspath(start / os.path.expanduser(text))


FOLDER = Kind(str, "DIR", _read_folder)
SWITCH = Kind(bool, None, lambda value, _: bool(value))
TABLE = kind(dict, None, "a table")
DURATION = Kind(str, "DURATION", _read_duration)
MEMORY = Kind(str, "SIZE", _read_memory)
RESOURCES = Kind(dict, None, _read_resources)
WORDS = Kind(list, None, _read_words)
ADDRESS = kind(str, "ADDRESS", "an address such as tcp://127.0.0.1:8786", str.strip)


class Placement(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How the tasks with one `@name` run. `prefix` is the command that wraps their scripts.

    With no `backend` they go where the `executor` says. `options` and `max_jobs` are for a batch system.
    """

    prefix: Annotated[tuple[str, ...], Setting(WORDS)] = ()
    backend: Annotated[str | None, Setting(kind(str, "NAME", 'a backend\'s name, such as "slurm"', str.strip))] = None
    options: Annotated[tuple[str, ...], Setting(WORDS)] = ()
    max_jobs: Annotated[int, Setting(count(1))] = 1000

    @property
    def is_batch(self) -> bool:
        return self.backend not in (None, LOCAL, DASK)


_UNPLACED = Placement()


class Options(Struct, kw_only=True, omit_defaults=True):
    """How one attempt of a run is carried out. Durations are in seconds, and sizes in bytes."""

    jobs: Annotated[
        int | None,
        Setting(count(1), "The most steps that work at once (the CPUs, or the largest `concurrency`).", "-j"),
    ] = None
    max_memory: Annotated[
        int | None, Setting(MEMORY, "The most memory that working steps may need together, such as 16GB (all of it).")
    ] = None
    keep_going: Annotated[
        bool, Setting(SWITCH, "After a failure, let independent branches go on.", "-k", file=False, request=True)
    ] = False
    no_cache: Annotated[
        bool, Setting(SWITCH, "Take nothing from the cache. New results still go into it.", file=False, request=True)
    ] = False
    max_items: Annotated[int, Setting(count(0), "The longest list for a loop ({default:,}).")] = 1_000_000
    max_iterations: Annotated[
        int | None, Setting(count(0), f"The most passes of a `while` (its `limit`, or {DEFAULT_ITERATIONS}).")
    ] = None
    max_nodes: Annotated[int, Setting(count(1), "The most steps in the run ({default:,}).")] = 1_000_000
    budget: Annotated[float | None, Setting(DURATION, "The most time that the run may work, such as 30m.")] = None
    work_dir: Annotated[str | None, Setting(FOLDER, flag=False, variable=True)] = None
    runs_keep: Annotated[int, Setting(count(1), flag=False)] = 100
    sync: Annotated[Sync, Setting(choice(*get_args(Sync)), "With full, finished steps survive a loss of power.")] = (
        "normal"
    )
    executor: Annotated[ExecutorName, Setting(choice(*get_args(ExecutorName)), "Where steps run ({default}).")] = (
        "threads"
    )
    scheduler: Annotated[str | None, Setting(ADDRESS, "The Dask cluster to run on. It implies --executor dask.")] = None
    placements: Annotated[dict[str, Placement], Setting(named(table_of(Placement)), flag=False)] = {}
    resources: Annotated[dict[str, int], Setting(RESOURCES, flag=False)] = {}
    file_latency: Annotated[float, Setting(DURATION, flag=False)] = 30.0
    env_dir: Annotated[str | None, Setting(FOLDER, flag=False, variable=True)] = None
    container_engine: Annotated[
        ContainerEngine | None, Setting(choice(*get_args(ContainerEngine)), flag=False, variable=True)
    ] = None
    no_env: Annotated[bool, Setting(SWITCH, "Use this machine's software in place of each task's `env`.")] = False

    # The profile that gave these settings.
    profile: str | None = None
    # The attempt pauses after it has started this many steps.
    steps: int | None = None
    # The served folders, if a server's client gave the run its inputs.
    within: tuple[str, ...] = ()
    # How the runs of 0.1.0 stored their placements.
    prefixes: dict[str, tuple[str, ...]] = {}

    def __post_init__(self) -> None:
        if self.prefixes:
            self.placements = {name: Placement(prefix=words) for name, words in self.prefixes.items()}
            self.prefixes = {}

    def placement_of(self, node: StageNode) -> Placement:
        """Only scripts and Python are placed."""
        if node.stage not in (SHELL, PYTHON):
            return _UNPLACED
        return self.placements.get(node.placement or DEFAULT_PLACEMENT, _UNPLACED)

    def backend_of(self, node: StageNode, has_channels: bool) -> str | None:
        """None leaves it to the `executor`. A channel's items pass through this process, so no batch job has one."""
        placement = self.placement_of(node)
        return LOCAL if has_channels and placement.is_batch else placement.backend

    def prefix_of(self, node: StageNode) -> tuple[str, ...]:
        return self.placement_of(node).prefix if node.stage == SHELL else ()


@cache
def settings_of(holder: type[Struct] = Options) -> dict[str, Setting]:
    return {
        field.name: note
        for field in structs.fields(holder)
        for note in get_args(field.type)
        if isinstance(note, Setting)
    }


def read_table(holder: type[Struct], table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The fields of `holder` that a table in a file sets. A key may have dashes for its underscores."""
    known = {name: setting for name, setting in settings_of(holder).items() if setting.file}
    fields = {}
    for key, value in TABLE.read(table, folder).items():
        name = key.replace("-", "_")
        if name not in known:
            nearest = nearest_name(name, known)
            advice = f"did you mean `{nearest}`?" if nearest else f"there are {listed(known, most=len(known))}"
            raise ValueError(f"`{key}`: there is no such setting; {advice}")
        if name in fields:
            raise ValueError(f"`{key}`: it is set twice")
        fields[name] = _read_key(key, known[name].kind, value, folder)
    return fields


def _read_key(key: str, kind: Kind, value: Any, folder: Path) -> Any:
    try:
        return kind.read(value, folder)
    except ValueError as error:
        raise ValueError(f"`{key}`: {error}") from None
