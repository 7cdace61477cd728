"""`env container`: bubblewrap for real, and the command lines of the engines that cannot run here."""

import os
import sys
from ast import literal_eval

import pytest

import pipec
from driving import is_running, until
from pipec_model.graph.nodes import Program, StageNode
from pipec_model.graph.stages import PYTHON
from pipec_runtime.environments.containers import Container, engine_words
from pipec_runtime.jobs.job import Job, Reads, Software, Task
from stepping import place_in, value
from tools import require

LOOK = '''
    type Bam = File with ".bai"
    task Look(bam: Bam, folder: Dir) -> (seen: File) {
        shell """
            {
                cat /etc/release "$bam" "$bam.bai" "$folder/inner"
                echo "$(id -u) ${#TOKEN} $([ "$PWD" = "$PIPEC_STEP_DIR" ] && echo own)"
                for path in "$bam" "$folder/new" /etc/release /new; do
                    if (: >> "$path") 2>/dev/null; then echo "wrote $path"; fi
                done
                [ ! -e "$folder/../unrelated" ] || echo "sees more"
            } > "$seen"
        """
        env container "./image"
        secret "TOKEN"
        cache
    }
    pipeline Main(bam: Bam = "in, 'a'/x.bam", folder: Dir = "data") -> File { use Look(bam, folder) -> output }
'''


def test_a_container_sees_its_folder_and_its_inputs_read_only(project, root, monkeypatch):
    monkeypatch.setenv("TOKEN", "a long secret")
    for name in ("elsewhere/real", "in, 'a'/x.bam.bai", "data/inner", "unrelated"):
        project.write(name, os.path.basename(name))
    (project / "in, 'a'/x.bam").symlink_to("../elsewhere/real")
    run = project.run(LOOK)

    assert run.status == "completed", run.error
    assert project.lines(run.outputs["value"]) == ["tiny", "real", "x.bam.bai", "inner", f"{os.getuid()} 13 own"]
    assert project.run().steps[0].reused
    project.write("image/etc/release", "edited")
    assert project.lines(project.run().outputs["value"])[0] == "edited"


def test_a_timeout_ends_what_runs_in_a_container(project, root):
    source = """
        task Stay { shell "trap '' TERM; sleep 60 & echo $! >&2; wait" env container "image" timeout 500ms }
        pipeline Main { use Stay }
    """
    assert project.run(source).error.code == "step_timeout"
    (log,) = project.path.glob(".pipec/runs/*/*.log")
    until(lambda: not is_running(log.read_text().strip()), 5)


def test_python_runs_in_a_container_with_its_modules(project, root):
    project.write("helper.py", "def release(): return open('/etc/release').read()")
    source = 'task A -> Text { python from "helper:release" env container "./image" } pipeline Main { use A }'
    assert "its environment has no Python" in project.run(source).error.message
    # The host's own system stands in for an image with Python. The project is under its /tmp, which is hidden.
    require([] if os.path.exists("/usr/bin/python3") else ["/usr/bin/python3"])
    project.write("helper.py", "import os\ndef release(): return str(os.listdir(os.path.dirname(__file__)))")
    node = StageNode(id="A", stage=PYTHON, program=Program(function="helper:release"), result="Text", isolated=True)
    job = Job("A", 1, 1, Task("A", node, {}, {}, place_in(project.path)), Reads({}, {}, {}, {}))
    job.software = Software("bwrap", "/", (str(project / "helper.py"),))
    assert sorted(literal_eval(value(job))) == ["files", "helper.py"]


def test_docker_gets_a_supervised_script(project, monkeypatch):
    """This stand-in runs the command in a session of its own, as the daemon would, with only the named variables."""
    client = f"""
        #!{sys.executable}
        import os, subprocess, sys
        words = sys.argv[1:]
        print(*words[:2], file=open({str(project / "calls")!r}, "a"))
        if words[0] == "run":
            named = [word[6:] for word in words if word.startswith("--env=") and word.count("=") == 1]
            given = {{name: os.environ[name] for name in ("PATH", *named)}}
            sys.exit(subprocess.call(words[words.index("debian:12") + 1 :], env=given, start_new_session=True))
        print("sha256:1" if words[0] == "image" else "")
    """
    project.write("bin/docker", client).chmod(0o755)
    monkeypatch.setenv("PATH", str(project / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PIPEC_CONTAINER_ENGINE", "docker")
    monkeypatch.setenv("TOKEN", "a long secret")
    source = """
        task A -> Text { shell 'echo ${#TOKEN} $PIPEC_CPUS' env container "docker://debian:12" secret "TOKEN" }
        pipeline Main -> Text { use A -> output }
    """
    assert project.run(source).outputs == {"value": "13 1"}
    assert project.lines("calls") == ["images --quiet", "pull debian:12", "image inspect", "run --rm"]


CONTAINER = Container(
    image="IMAGE", cwd="/w/1", writable=["/w/1"], read_only=['/a,"b"', "/d", "/d/inner"], variables=["T"], has_gpus=True
)
MOUNTS = [
    '--mount=type=bind,"src=/a,""b""","dst=/a,""b""",ro',
    "--mount=type=bind,src=/d,dst=/d,ro",
    "--mount=type=bind,src=/w/1,dst=/w/1",
]


@pytest.mark.parametrize(
    ("engine", "own"),
    [
        ("docker", ["--user=7:8", "--gpus=all", "--env=T", "--workdir=/w/1", "--rm", "--entrypoint="]),
        ("podman", ["--user=7:8", "--userns=keep-id", "--device=nvidia.com/gpu=all", "--env=T"]),
        ("apptainer", ["exec", "--no-mount=home,cwd,hostfs", "--pwd=/w/1", "--nv"]),
    ],
)
def test_the_command_line(engine, own, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: 7)
    monkeypatch.setattr(os, "getgid", lambda: 8)
    words = engine_words(engine, CONTAINER)
    assert words[-4:] == [*MOUNTS, "IMAGE"] and {engine, *own} <= set(words)


def test_thousands_of_inputs_are_mounted_by_their_folders():
    many = Container(image="I", cwd="/", writable=[], read_only=[f"/data/{n % 2}/{n}" for n in range(5000)])
    assert engine_words("docker", many)[-3:-1] == [f"--mount=type=bind,src=/data/{n},dst=/data/{n},ro" for n in (0, 1)]


@pytest.mark.parametrize(
    ("image", "engine", "cause"),
    [
        ("./gone.sif", "apptainer", "gone.sif: No such file"),
        ("debian:12", "bwrap", "bwrap cannot run an image from a registry"),
        ("debian:12", "podman", "`podman` is not on the PATH"),
        ("debian:12", "singularty", "it must be `apptainer`"),
    ],
)
def test_what_cannot_run_is_refused_before_any_step(project, monkeypatch, image, engine, cause):
    project.write("pipec.toml", f'container_engine = "{engine}"')
    monkeypatch.setenv("PATH", str(project.path))
    with pytest.raises(pipec.PipecError, match=cause):
        project.run(f'task A {{ shell "true" env container "{image}" }} pipeline Main {{ use A }}')
    assert not list(project.path.glob(".pipec/runs/*"))
