"""A short tour in Firefox. Playwright drives only its own build, so this speaks Firefox's Marionette protocol."""

import json
import socket
import subprocess

import pytest

from browsing import installed
from driving import until
from serving import serving

ENTER = "\ue007"
# Marionette picks a free port. With no names resolved, Firefox reaches only the server on loopback.
PREFERENCES = 'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'


class Firefox:
    """Each message is JSON after its length and a colon. Elements are found by XPath, as soon as they are there."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.call("NewSession", timeouts={"implicit": 20_000})

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, (command, parameters, error["message"])
        return result and result.get("value")

    def find(self, path):
        (element,) = self.call("FindElement", using="xpath", value=path).values()
        return element

    def click(self, path):
        self.call("ElementClick", id=self.find(path))

    def type(self, path, text):
        self.call("ElementSendKeys", id=self.find(path), text=text)

    def text(self, path):
        return self.call("GetElementText", id=self.find(path))

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile")
    (profile / "user.js").write_text(PREFERENCES)
    command = [installed("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            announced = profile / "MarionetteActivePort"
            port = until(lambda: announced.exists() and announced.read_text(), seconds=90)
            with socket.create_connection(("127.0.0.1", int(port))) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def field(label):
    return f'//*[@id = //label[starts-with(., "{label} ")]/@for]'


def test_a_form_with_an_upload_starts_a_run(browser, server, tmp_path):
    browser.call("Navigate", url=server.address)
    browser.click('//a[. = "Order"]')
    browser.type(field("extra"), extra := '{"b": 1.0, "10": 9007199254740993, "2": null}')
    (picked := tmp_path / "é a.csv").write_text("1,2")
    browser.type('//input[@type = "file"]', str(picked))
    browser.click('//button[. = "Start"]')
    browser.find(f"{field('id')}[@aria-invalid]")
    browser.find('//button[. = "Start"][not(@aria-busy)]')
    browser.type(field("id"), f"{2**63 - 1}{ENTER}")
    inputs = server.wait_for(browser.text("//h1/span"), "completed")["inputs"]
    assert (inputs["id"], json.dumps(inputs["extra"])) == (2**63 - 1, extra)
    assert (server.project / inputs["sheet"]).read_text() == "1,2"


def test_a_run_is_followed_answered_and_cleared(browser, server):
    run = server.start("Agree")
    browser.call("Navigate", url=server.address)
    browser.call("Navigate", url=f"{server.url}#/runs/{run}?tab=picture")
    browser.click('//button[. = "Yes"]')
    assert server.wait_for(run, "completed")["outputs"] == {"value": True}
    browser.find('//*[@aria-label = "Outputs"]')
    browser.click('//*[@data-node = "Sure"][@data-status = "completed"]/*[. = "Sure"]')
    assert browser.text('//*[@aria-label = "Result"]//dd') == "true"
    browser.click('//button[. = "Clear"]')
    browser.click('//dialog//button[. = "Clear"]')
    browser.find('//*[@role = "status"][contains(., "Cleared")]')
    assert server.call("GET", f"/runs/{run}").status == 404


def test_the_editor_adds_connects_and_undoes(browser, tmp_path):
    source, file = "task Add(n: Int) { sleep 1s }\npipeline Main(n: Int) {}", tmp_path / "main.pipe"
    with serving(tmp_path, {file.name: source}, file.name, command="edit") as editor:
        browser.call("Navigate", url=editor.address)
        browser.click('//*[@aria-label = "Palette"]//button[. = "Add"]')
        browser.find('//*[@data-node = "Add"]')
        browser.click('//*[@data-node = "input"]/*[@data-port = "n"]')
        browser.click('//*[@data-node = "Add"]/*[@data-port = "n"][contains(@class, "lit")]')
        until(lambda: "use input.n -> Add" in file.read_text())
        browser.click('//button[@aria-label = "Undo"]')
        until(lambda: "    use Add\n" in file.read_text())
