"""The page follows the server: its files, its triggers, its restarts, and a proxy in front of it."""

import re
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from select import select

from playwright.sync_api import expect

from browsing import button, expect_status, link, node, opened, outcome, region, visit
from serving import serving
from slurm import local_slurm, missing_programs
from tools import require

ASKING = """
    persistent state total: Int = 3
    task Count -> Int { ask "How many?" }
    pipeline Audit(note: Text = "") -> Int { use Count -> output }
"""


def test_triggers_act_once_and_follow_other_clients(page, server):
    def is_on():
        return next(each["triggers_on"] for each in server.get("/pipelines")["files"] if each["file"] == "shop.pipe")

    visit(page, "pipelines/Ship?tab=triggers")
    switch = page.get_by_role("switch", name="All triggers")
    switch.dblclick(delay=100)
    expect(switch).not_to_have_attribute("aria-busy", "true")
    assert not is_on()
    server.project.command("triggers", "on", "shop.pipe")
    expect(switch).to_be_checked()

    page.get_by_label("Event data").fill("3")
    button(page, "Fire now").dblclick(delay=100)
    expect(page.get_by_role("table", name="History").locator(".badge")).to_have_text(["completed"])
    (run,) = server.get("/runs", pipeline="Ship")["runs"]
    expect(outcome(page)).to_contain_text(run["run_id"])
    assert server.get(f"/runs/{run['run_id']}")["outputs"] == {"value": 3}

    visit(page, "pipelines/Settle?tab=triggers")
    expect(region(page, "On schedule 0 2 * * *")).to_contain_text(re.compile("Ticks are refused.*SHOP_TEST_BANK_KEY"))


def test_a_pipeline_follows_its_files_and_keeps_what_was_typed(page, server):
    source = 'task A { python from "drafting:run" } task B {} pipeline Draft(note: Text) { use A %s }'
    server.project.write("draft.pipe", source % "")
    link(page, "Draft in draft.pipe").click()
    diagnostics = page.get_by_role("list", name="Diagnostics")
    expect(diagnostics).to_contain_text("drafting")
    page.get_by_label("note").fill("half a thought")
    server.project.write("drafting.py", "def run(): pass")
    expect(page.get_by_text("drafting")).to_have_count(0)
    server.project.write("draft.pipe", "/// A comment.\n" + source % "use B")
    expect(node(page, "B")).to_be_visible()
    server.project.write("draft.pipe", source % "use Absent")
    expect(page.get_by_text("last good version")).to_be_visible()
    expect(page.get_by_text("T0002")).to_have_count(1)
    page.keyboard.type("!")
    expect(page.get_by_label("note")).to_have_value("half a thought!")


def test_a_restart_loses_no_text_question_or_variable_even_of_a_broken_file(browser, tmp_path):
    with serving(tmp_path, {"main.pipe": ASKING}) as first, opened(browser, first.address) as page:
        run = first.wait_for(first.start("Audit"), "waiting")["run_id"]
        page.get_by_role("link", name="Inbox").click()
        page.get_by_label("Answer Int").fill("4")
        first.process.kill()
        first.process.wait()
        expect(page.get_by_role("alert").first).to_contain_text("The connection to the server is lost")

        with serving(tmp_path, {"main.pipe": f"{ASKING} task ("}, port=first.port) as second:
            page.get_by_label("Address or token").fill(second.address)
            page.keyboard.press("Enter")
            expect(page.get_by_label("Answer Int")).to_have_value("4")
            expect(page.get_by_text("main.pipe has errors now")).to_be_visible()
            button(page, "Answer").click()
            assert second.wait_for(run, "completed")["outputs"] == {"value": 4}
            link(page, "State").click()
            expect(region(page, "total").locator("pre")).to_have_text("3")
            expect(page.get_by_text("Mend this file")).to_be_visible()


def test_a_queued_job_and_then_its_memory_show_under_its_key(browser, tmp_path, monkeypatch):
    require(missing_programs())
    files = {
        "pipec.toml": '[placements.default]\nbackend = "slurm"\noptions = ["--partition=held"]',
        "main.pipe": """
            task Align(sample: Text) { shell 'true' needs cpus = 2, memory = 200MB }
            pipeline Main { for s in ["P1"] key s { use Align(s) } }
        """,
    }
    with local_slurm() as slurm:
        monkeypatch.setenv("SLURM_CONF", str(slurm.conf))
        with serving(tmp_path, files) as server, opened(browser, server.address) as page:
            visit(page, f"runs/{server.start('Main')}?step=s[P1]/Align")
            expect(region(page, "Summary")).to_contain_text("Queued1 job")
            (job,) = slurm.jobs()
            expect(region(page, "Step")).to_contain_text(f"queued slurm job {job}")
            expect(page.locator('tr[data-id="s[P1]"] th')).to_have_text("P1")
            slurm("scontrol", "update", f"job={job}", "partition=main")
            expect(region(page, "Step")).to_contain_text(re.compile("Peak memory.* of 200.0 MBCPU time.* on 2 cpus"))


@contextmanager
def tls_proxy(folder):
    """On loopback. Set `target` to the port that it passes connections on to."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = [
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-subj",
        "/CN=pipec.localhost",
    ]
    subprocess.run(["openssl", "req", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as outer,
                socket.create_connection(("127.0.0.1", proxy.target)) as inner,
            ):
                while True:
                    ready = outer if outer.pending() else select([outer, inner], [], [])[0][0]
                    if not (data := ready.recv(2**16)):
                        return
                    (inner if ready is outer else outer).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


def test_the_page_works_behind_a_tls_proxy(browser, tmp_path):
    """A browser takes any name below `localhost` for loopback, while the server knows it only from the flag."""
    with tls_proxy(tmp_path) as proxy:
        host = f"pipec.localhost:{proxy.server_address[1]}"
        with serving(tmp_path, {"main.pipe": ASKING}, ".", "--public-host", host) as server:
            proxy.target = server.port
            assert server.call("GET", "/runs", headers={"Host": "other.localhost"}).refusal == (403, "origin_refused")
            with opened(browser, f"https://{host}/#token={server.token}", ignore_https_errors=True) as page:
                link(page, "Audit in main.pipe").click()
                button(page, "Start").click()
                page.get_by_label("Answer Int").fill("8")
                button(page, "Answer").click()
                assert server.get(f"/runs/{expect_status(page, 'completed')}")["outputs"] == {"value": 8}
