"""Finding, reading and steering runs on the page."""

import re

from playwright.sync_api import expect

import pipec
from browsing import (
    MARKUP,
    PHONE,
    button,
    expect_status,
    expect_step,
    expect_to_fit,
    link,
    node,
    opened,
    outcome,
    region,
    tab_to,
    visit,
)
from driving import until


def open_run(page, run, status, query=""):
    visit(page, f"runs/{run}?{query}")
    expect_status(page, status)


def row(page, step):
    return page.locator(f'tr[data-id="{step}"]')


def test_the_release_sample_completes_by_keyboard_alone(page, server):
    def press(target):
        tab_to(page, target)
        page.keyboard.press("Enter")

    expect(page.locator("body")).to_be_focused()
    tab_to(page, page.get_by_label("Search pipelines"))
    page.keyboard.type("release")
    press(link(page, "Release in release.pipe"))
    tab_to(page, page.get_by_label("version"))
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("2.1.0")
    press(button(page, "Start"))

    tab_to(page, page.get_by_label("stable"))
    page.keyboard.press("ArrowRight")
    press(button(page, "Answer"))
    tab_to(page, page.get_by_label("Data Int"))
    page.keyboard.type("3\n")
    run = expect_status(page, "completed")
    assert server.get(f"/runs/{run}")["outputs"] == {"value": "toolkit-2.1.0.tar.gz is released as beta, on 3 mirrors."}

    press(link(page.get_by_role("table"), "Approve"))
    expect(region(page, "Step").locator("h2")).to_be_focused()
    expect(region(page, "Result").locator("dd")).to_have_text('"beta"')
    page.keyboard.press("Escape")
    press(link(page, "Picture"))
    press(node(page, "Mirrored"))
    expect_step(page, "Mirrored")


def test_a_run_gives_its_outputs_all_its_files_and_the_log_of_each_try(page, server):
    open_run(page, server.start("Publish", text=MARKUP), "completed", "step=Write")
    with page.expect_download() as saved:
        button(region(page, "Outputs"), "page.html").click()
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("page.html", f"{MARKUP}\n")
    expect(region(page, "Files")).to_contain_text("1 to 20 of 1,201 files")
    expect(region(page, "Arguments").locator("dd")).to_have_text(f'"{MARKUP}"')

    button(page, "Close the step").click()
    link(page, "Log").click()
    log = page.get_by_role("log")
    expect(log.locator("h4")).to_have_text(["Write try 1", "Write try 2"])
    expect(log.locator(".red")).to_have_text(MARKUP)
    expect(page.locator("main img, dd b, pre b")).to_have_count(0)
    page.get_by_label("Search the log").fill("LUCK")
    expect(log.locator("pre")).to_have_text(["no luck"])
    expect(log.locator("mark")).to_have_text("luck")
    with page.expect_download() as saved:
        button(page, "Report").click()
    assert "Critical path" in saved.value.path().read_text("utf-8")


def test_the_picture_and_the_timeline_lead_to_each_pass(page, server):
    open_run(page, server.start("Batch", weights=list(range(71))), "failed", "tab=picture")
    expect(node(page, "Ship/Freight").locator(".mark")).to_have_text("✗1")
    node(page, "Ship/Freight").click()
    expect_step(page, "Each[70]/Send/Freight")
    node(page, "Ship/Size").click()
    expect_step(page, "Each[70]/Send/Size")
    expect(region(page, "Step")).to_contain_text("took the port large")
    link(page, "Timeline").click()
    expect(row(page, "Each[70]/Send/Parcel")).to_contain_text("its branch was not taken")
    expect(page.get_by_role("table")).to_contain_text("71 to 71 of 71 passes")
    page.get_by_label("Find a pass").fill("52")
    button(page, "Inside Each[52]/Send").click()
    link(row(page, "Each[52]/Send/Size"), "Size").click()
    page.reload()
    expect(region(page, "Arguments").locator("dd")).to_have_text("52")
    expect(row(page, "Each[52]").locator(".track i")).to_be_visible()


def test_a_handled_failure_is_found_by_its_node_and_by_the_filter(page, server):
    open_run(page, server.start("Split", parts=[*range(-17, 3)]), "completed", "tab=picture&step=Shares[1]/Nothing")
    node(page, "Divide").click()
    expect_step(page, "Shares[17]/Divide")
    link(page, "Timeline").click()
    page.get_by_label("Status of the passes").select_option("failed")
    expect(page.locator('tr[data-id$="]"]')).to_have_text([re.compile("Pass 17.*handled")])


def test_a_stopped_step_is_repeated_only_after_confirming(page, server):
    open_run(page, run := server.start("Pay"), "running", "step=Charge")
    until((server.project / "charged").exists)
    server.project.write("go", "")
    expect(page.get_by_role("log")).to_contain_text("paying")
    button(page, "Stop").click()
    button(page, "Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text("Charge was cut off")
    button(page, "Cancel").click()
    assert server.get(f"/runs/{run}").items() >= {"attempts": 1, "stopped_by": "web page"}.items()
    button(page, "Resume").click()
    button(page, "Repeat").click()
    expect_status(page, "completed")


def test_a_second_stop_is_offered_while_an_always_task_runs(page, server):
    open_run(page, run := server.start("Close"), "waiting")
    button(page, "Stop").click()
    until((server.project / "sweeping").exists)
    expect(page.get_by_text("A second stop")).to_be_visible()
    button(page, "Stop now").click()
    server.wait_for(run, "cancelled")


def test_retrying_keeping_and_clearing(page, server):
    open_run(page, run := server.start("Mend"), "failed", "step=Flaky")
    server.project.write("mended", "")
    button(page, "Retry").click()
    expect_status(page, "completed")
    (server.project / "mended").unlink()
    button(page, "Retry from this step").click()
    expect(page.get_by_role("dialog")).to_contain_text("even those that have finished")
    assert server.get(f"/runs/{run}")["attempts"] == 2
    button(page, "Run them again").click()
    expect_status(page, "failed")

    button(page, "Keep").dblclick()
    expect(outcome(page)).to_have_text("The run is kept.")
    link(page.get_by_role("banner"), "Runs").click()
    page.get_by_label("Kept").select_option("true")
    expect(page.locator("tbody th")).to_have_text([run])
    link(page, run).click()
    button(page, "Stop keeping").click()
    button(page, "Clear").click()
    button(page.get_by_role("dialog"), "Clear").click()
    expect(page).to_have_url(f"{server.url}#/runs")
    assert server.call("GET", f"/runs/{run}").status == 404
    page.go_back()
    expect(page.get_by_text("There is no such run")).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)


def test_a_run_that_is_cleared_while_its_tab_is_hidden_is_shown_as_gone(page, server):
    def hide(is_hidden):
        page.evaluate("value => Object.defineProperty(document, 'hidden', {value, configurable: true})", is_hidden)
        page.locator("body").dispatch_event("visibilitychange", {"bubbles": True})

    open_run(page, run := server.start("Split", parts=[1]), "completed")
    hide(True)
    server.call("DELETE", f"/runs/{run}")
    hide(False)
    expect(page.get_by_text("There is no such run")).to_be_visible()


def test_filters_and_the_page_survive_back(page, server, monkeypatch):
    monkeypatch.chdir(server.project.path)
    monkeypatch.delenv("PIPEC_HOME", raising=False)
    server.project.write("twin.pipe", "task A {} pipeline Ship(n: Int) { use A }")
    runs = [pipec.run("twin.pipe", {"n": 100 + n}).run_id for n in range(52)]
    visit(page, "pipelines/Ship?file=twin.pipe&tab=runs")
    page.get_by_label("Status").select_option("completed")
    button(page, "Next").click()
    expect(page.locator("tbody th")).to_have_text(runs[1::-1])
    link(page, runs[0]).click()
    expect_status(page, "completed")
    page.go_back()
    expect(page.locator("tbody th")).to_have_text(runs[1::-1])
    expect(page.get_by_label("Status")).to_have_value("completed")
    page.get_by_label("Search runs").fill("n=107")
    expect(page.locator("tbody th")).to_have_text([runs[7]])
    page.get_by_label("To").fill("2001-01-01")
    expect(page.get_by_text("No run matches")).to_be_visible()
    visit(page, "runs?search=n%3D107")
    link(page, "Ship twin.pipe").click()
    expect(page.get_by_role("search")).to_contain_text("Ship in twin.pipe")
    expect(page.get_by_text("1 to 50 of 52 runs")).to_be_visible()
    visit(page, "pipelines/Ship?file=shop.pipe&tab=runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()


def test_every_view_fits_a_phone(browser, server):
    run = server.wait_for(server.start("Batch", weights=[*range(60, 71)]), "failed")["run_id"]
    views = ["pipelines", "pipelines/Order", "pipelines/Settle?tab=triggers", "runs", "inbox", "state", "space"]
    views += [f"runs/{run}?step=Each[10]/Send/Freight&tab={tab}" for tab in ("", "picture", "log", "inputs")]
    with opened(browser, server.address, viewport=PHONE, color_scheme="dark") as page:
        for view in views:
            visit(page, view)
            expect(page.locator("main .card").first).to_be_visible()
            expect(page.get_by_text("Loading…")).to_have_count(0)
            expect_to_fit(page)
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")


def test_the_report_fits_a_phone_and_its_table_sorts_and_filters(browser, project):
    project.run("""
        task Slow { sleep 200ms }
        task Quick { sleep 1ms }
        task Last -> Text { return "a long value ".replace(" ", " and so on ") }
        pipeline Main { parallel { use Quick use Slow } use Slow -> Last use Quick -> Last }
    """)
    project.command("runs", "report", "-o", "report.html")
    with opened(browser, (project / "report.html").as_uri(), viewport=PHONE, has_touch=True) as page:
        expect_to_fit(page)
        steps = page.locator("#steps tbody tr:visible th")
        assert page.locator("td.details").last.bounding_box()["width"] > 300
        expect(page.locator(".canvas")).to_have_css("touch-action", "pan-y pinch-zoom")
        expect(region(page, "Critical path").locator("tbody th")).to_have_text(["Slow", "Last"])
        button(page, "Time ↕").click()
        expect(steps.first).to_have_text("Slow")
        page.get_by_label("Search steps").fill("long")
        expect(steps).to_have_text(["Last"])
        button(page, "Show all").click()
        page.get_by_label("Only the critical path").check()
        expect(steps).to_have_text(["Slow", "Last"])
        node(page, "Slow").click()
        expect(steps).to_have_text(["Slow"])
