"""A real browser, and finding things on a page as a person would."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
PHONE = {"width": 390, "height": 800}


def installed(*names):
    """The first of these programs that is on PATH."""
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        (pytest.fail if os.environ.get("PIPEC_REQUIRE_BROWSER") else pytest.skip)(f"needs {names[0]} on PATH")
    return program


@contextmanager
def chromium():
    program, flags = installed("chromium", "chromium-browser"), ["--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=flags) as browser:
        yield browser


@contextmanager
def opened(browser, address, **options):
    """A page at the address. No tab may leave its origin, or cause an error other than a refused request."""
    origin, faults = address.partition("#")[0], []

    def note_message(message):
        if message.type == "error" and not message.location["url"].startswith(f"{origin}api/"):
            faults.append(message.text)

    with browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options) as context:
        context.on("console", note_message)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda request: request.url.startswith((origin, "blob:")) or faults.append(request.url))
        context.on("response", lambda response: response.status >= 500 and faults.append(response.url))
        page = context.new_page()
        page.goto(address)
        yield page
    assert faults == []


def visit(page, address):
    """Go to an address below the page's own, such as `runs?status=failed`."""
    page.evaluate("address => { location.hash = `#/${address}` }", address)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def region(within, name):
    return within.get_by_role("region", name=name, exact=True)


def node(page, key):
    return page.locator(f'[data-node="{key}"]')


def outcome(page):
    return page.get_by_role("status", name="Outcome")


def expect_status(page, status):
    """Gives the id of the run that is on show."""
    expect(region(page, "Summary").locator(".badge")).to_have_text(status)
    return page.locator("h1 .id").inner_text()


def expect_step(page, step):
    expect(region(page, "Step").locator("h2")).to_have_text(step)


def expect_to_fit(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{page.url} is wider than the window"


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("Tab never reaches the control")
