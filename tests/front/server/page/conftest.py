import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from driving import ROOT
from serving import serving

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("PIPEC_REQUIRE_BROWSER") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    sources = [ROOT / "samples" / "release.pipe", Path(__file__).with_name("shop.pipe")]
    with serving(tmp_path_factory.mktemp("served"), {each.name: each.read_text("utf-8") for each in sources}) as made:
        yield made


@pytest.fixture
def page(browser, server):
    """Open at the printed address. No test may leave the origin, or cause an error other than a refused request."""
    faults = []

    def note_message(message):
        if message.type == "error" and not message.location["url"].startswith(f"{server.url}api/"):
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("console", note_message)
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.on("response", lambda response: response.status >= 500 and faults.append(response.url))
        page.goto(server.address)
        yield page
    assert faults == []
