import pytest

from serving import serving


@pytest.fixture(scope="package")
def editor(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("edited"), {"main.pipe": ""}, "main.pipe", command="edit") as made:
        yield made


@pytest.fixture
def file(editor):
    return editor.project / "main.pipe"
