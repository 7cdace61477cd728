from pathlib import Path

import pytest

from browsing import chromium, opened
from driving import ROOT
from serving import serving


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    sources = [ROOT / "samples" / "release.pipe", Path(__file__).with_name("shop.pipe")]
    with serving(tmp_path_factory.mktemp("served"), {each.name: each.read_text("utf-8") for each in sources}) as made:
        yield made


@pytest.fixture
def page(browser, server):
    with opened(browser, server.address) as made:
        yield made
