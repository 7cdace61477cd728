"""Digests, their notes, and the rule for links."""

import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disks import counting_reads, tree
from pipec_runtime.files.folders import make_folders, remove
from pipec_runtime.files.identity import Identities, released_digest
from pipec_runtime.files.patterns import matching_files
from pipec_runtime.files.sharing import share
from pipec_runtime.files.work import WorkFolders


def fresh(project):
    home = str(project / "home")
    os.makedirs(home, exist_ok=True)
    return Identities(WorkFolders(home, (home,), (home,)))


def digest(project, path):
    return fresh(project).of(str(project / path)).digest


@pytest.mark.parametrize("name", ["big", "home/runs/r/1/big"])
def test_a_note_spares_reading_but_not_after_a_disguised_edit(project, monkeypatch, name):
    path = project.write(name, "a" * 300_000)
    before, first = path.stat(), digest(project, name)
    with counting_reads(monkeypatch) as read:
        assert digest(project, name) == first and not read
    time.sleep(0.02)
    project.write(name, "b" * 300_000)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digest(project, name) != first


def test_a_file_from_the_future_is_read_once(project, monkeypatch):
    os.utime(project.write("big", "a" * 300_000), (2**33, 2**33))
    with counting_reads(monkeypatch) as read:
        assert len({digest(project, "big") for _ in range(3)}) == len(read) == 1


def test_the_target_of_a_link_counts_even_if_nothing_else_differs(project):
    project.write("d/v1/x", "same"), project.write("d/v2/x", "same")
    digests = set()
    for target in ("v1", "v2", "nowhere", "elsewhere"):
        (project / "d/current").unlink(missing_ok=True)
        (project / "d/current").symlink_to(target)
        digests.add(digest(project, "d"))
    assert len(digests) == 4


def test_a_link_to_the_outside_stands_for_its_content(project):
    project.write("copied/x", "one"), project.write("outside", "one")
    (project / "linked").mkdir()
    (project / "linked/x").symlink_to("../outside")
    assert digest(project, "linked") == digest(project, "copied")
    assert digest(project, "linked") == released_digest(str(project / "linked"), fresh(project))
    project.write("outside", "two")
    assert digest(project, "linked") != digest(project, "copied")


def test_many_routes_to_one_folder_take_one_visit(project):
    for level in range(40):
        (project / f"far/{level}").mkdir(parents=True)
        for name in "ab":
            (project / f"far/{level}/{name}").symlink_to(f"../{level + 1}")
    project.write("far/40/x.fq", "")
    assert fresh(project).of(str(project / "far/0")).entries == 81
    assert len(matching_files(str(project / "far/0"), "**/*.fq")) == 1


NAMES = st.sampled_from(["a", "b", "sub/a", "sub/c"])
TARGETS = ["a", "b", ".", "..", "sub", "../a", "gone", "TOP/b", "TOP/../other", "../../other/x", "USER", "USER/x"]


@settings(max_examples=60)
@given(st.dictionaries(NAMES, st.none() | st.sampled_from(TARGETS)))
def test_a_shared_folder_has_its_source_s_digest_after_that_is_cleared(entries):
    root = Path(tempfile.mkdtemp()).resolve()
    top = root / "home/runs/r/1/top"
    for folder in (top / "sub", top.parent / "other", root / "user"):
        folder.mkdir(parents=True)
        (folder / "x").write_text(folder.name)
    for name, target in entries.items():
        if target is None:
            (top / name).write_text(name)
        else:
            (top / name).symlink_to(target.replace("TOP", str(top)).replace("USER", str(root / "user")))
    before = fresh(root).of(str(top)).digest
    share(str(top), str(root / "home/cache/key/files/top"), fresh(root))
    shutil.rmtree(root / "home/runs")
    after = fresh(root).of(str(root / "home/cache/key/files/top")).digest
    shutil.rmtree(root)
    assert after == before


def test_a_tree_deeper_than_a_path_can_be_long_is_removed(project):
    make_folders(str(project / "top"))
    os.chdir("top")
    for _ in range(50):
        os.mkdir("d" * 100)
        os.chdir("d" * 100)
    os.chdir(project.path)
    remove(str(project / "top"))
    assert tree(project.path) == {}


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("*_{1,2}.fq", "a_1.fq a_2.fq"),
        ("{a_{1,3},sub/*}.fq", "a_1.fq a_3.fq sub/b.fq"),
        ("a_{2..3}.fq", "a_2.fq a_3.fq"),
        ("{x,y}.txt", "{x,y}.txt"),
        ("**/b.fq", "sub/b.fq"),
        ("sub/**", "sub/b.fq"),
        ("again/*", "again/b.fq"),
        (".*", ".hidden.fq"),
    ],
)
def test_patterns(project, pattern, names):
    for name in ("a_1.fq", "a_2.fq", "a_3.fq", "sub/b.fq", ".hidden.fq", "{x,y}.txt"):
        project.write(name, "")
    (project / "sub/up").symlink_to("..")
    (project / "again").symlink_to("sub")
    assert matching_files(str(project.path), pattern) == [str(project / name) for name in names.split()]


def test_braces_that_multiply_are_refused(project):
    with pytest.raises(ValueError, match="10,000"):
        matching_files(str(project.path), "{a,b}" * 40)


@pytest.mark.parametrize("rest", ["", "/", "/a/file", "/a/link", "/link/file", "/a/../link/.", "/a//file", "/none/x"])
def test_a_real_path_in_a_work_folder_is_the_system_s(tmp_path, rest):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/file").touch()
    (tmp_path / "a/link").symlink_to("file")
    (tmp_path / "link").symlink_to("a")
    home = str(tmp_path)
    assert WorkFolders(home, (home,), (home,)).real_path(home + rest) == os.path.realpath(home + rest)
