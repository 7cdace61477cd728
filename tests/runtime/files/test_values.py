"""Where a value becomes a `File` or `Dir`."""

import pytest

from pipec_model.values.conform import Mismatch
from pipec_model.values.types import FILE, FileType, ListOf
from pipec_runtime.files.companions import declared
from pipec_runtime.files.values import conformer_on_disk, paths_starting_at


def test_a_path_becomes_absolute(project):
    file = project.write("real/é a.txt", "")
    (project / "real/inner").mkdir()
    (project / "link").symlink_to("real/inner")
    assert conformer_on_disk(ListOf(FILE))(["real/é a.txt", "link/../é a.txt"]) == [str(file)] * 2
    with paths_starting_at(str(file.parent)):
        assert conformer_on_disk(FILE)(file.name) == str(file)


@pytest.mark.parametrize(("path", "words"), [("no\0such", "does not exist"), (".", "is a folder")])
def test_what_is_no_file_is_refused(path, words):
    with pytest.raises(Mismatch, match=words):
        conformer_on_disk(FILE)(path)


def test_a_companion_s_name():
    type = FileType("Genome", (".fai", "^.dict", "^^.txt"))
    assert declared("/a.b/g.fa.gz", type) == ["/a.b/g.fa.gz.fai", "/a.b/g.fa.dict", "/a.b/g.txt"]
    assert declared("/a.b/g", type) == ["/a.b/g.fai", "/a.b/g.dict", "/a.b/g.txt"]
