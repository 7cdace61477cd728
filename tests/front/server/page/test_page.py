"""The served page, in a real browser."""

import re

from playwright.sync_api import expect

from driving import until

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def region(within, name):
    return within.get_by_role("region", name=name, exact=True)


def node(page, key):
    return page.locator(f'[data-node="{key}"]')


def open_run(page, server, run, status):
    page.goto(f"{server.url}#/runs/{run}")
    expect_status(page, status)


def expect_status(page, status):
    expect(region(page, "Summary").locator(".badge")).to_have_attribute("data-status", status)


def expect_step(page, step):
    expect(region(page, "Step").locator("h2")).to_have_text(step)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(80):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("Tab never reaches the control")


def test_the_release_sample_completes_by_keyboard_alone(page):
    tab_to(page, region(page, "Release").get_by_label("version"))
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("2.1.0")
    tab_to(page, button(page, "Start Release"))
    page.keyboard.press("Enter")

    expect(page.get_by_role("heading", name="toolkit-2.1.0.tar.gz is built. Where should it go?")).to_be_visible()
    tab_to(page, page.get_by_label("stable"))
    page.keyboard.press("ArrowRight")
    tab_to(page, button(page, "Answer"))
    page.keyboard.press("Enter")

    tab_to(page, page.get_by_label("Data Int"))
    page.keyboard.type("3\n")
    expect_status(page, "completed")
    expect(region(page, "Outputs").locator("dd")).to_have_text(
        '"toolkit-2.1.0.tar.gz is released as beta, on 3 mirrors."'
    )

    tab_to(page, button(page.get_by_role("table"), "Approve"))
    page.keyboard.press("Enter")
    expect(region(page, "Step").locator("h2")).to_be_focused()
    expect(region(page, "Result").locator("dd")).to_have_text('"beta"')
    expect(node(page, "Approve")).to_have_attribute("aria-pressed", "true")
    tab_to(page, node(page, "Mirrored"))
    page.keyboard.press("Enter")
    expect_step(page, "Mirrored")


def test_the_token_leaves_the_address_and_is_asked_for_when_absent(page, server):
    expect(page).to_have_url(f"{server.url}#/pipelines")
    page.evaluate("sessionStorage.clear()")
    page.reload()
    page.get_by_label("Token").fill("wrong")
    button(page, "Connect").click()
    expect(page.locator("#trouble")).to_have_text("The server does not accept that token.")
    page.get_by_label("Token").fill(server.token)
    button(page, "Connect").click()
    expect(button(page, "Start Release")).to_be_visible()


def test_the_start_form_sends_each_type_exactly(page, server):
    order = region(page, "Order")
    expect(order.locator(".doc")).to_have_text("Takes <b>every</b> kind of input.")
    order.get_by_label("id Int").fill("1.5")
    button(order, "Start Order").click()
    expect(order.get_by_role("alert")).to_have_text("id must be a whole number.")

    order.get_by_label("id Int").fill(str(2**63 - 1))
    button(order, "Add to lines").click()
    button(order, "Add to lines").click()
    button(order, "Remove lines 1").click()
    order.get_by_label("lines 2.item").fill("tea")
    button(order, "Add to prices").click()
    order.get_by_label("key of prices 1").fill("__proto__")
    order.get_by_label("prices 1 Float").fill("2.5")
    order.get_by_label("extra").fill('{"n": 9007199254740993}')
    order.get_by_label("urgent").check()
    order.get_by_label("sheet File").fill("absent.csv")
    button(order, "Start Order").click()
    expect(order.get_by_role("alert")).to_contain_text("absent.csv")

    order.get_by_label("Or upload sheet").set_input_files({"name": "é a.csv", "mimeType": "text/csv", "buffer": b"1,2"})
    button(order, "Start Order").click()
    expect_status(page, "completed")
    expect(region(page, "Inputs")).to_contain_text(str(2**63 - 1))
    inputs = server.get(f"/runs/{page.url.rpartition('/')[2]}")["inputs"]
    assert (server.project / inputs.pop("sheet")).read_bytes() == b"1,2"
    assert inputs == {
        "id": 2**63 - 1,
        "lines": [{"item": "tea", "count": 1, "next": None}],
        "prices": {"__proto__": 2.5},
        "extra": {"n": 9007199254740993},
        "coupon": None,
        "urgent": True,
        "note": "none",
    }


def test_values_and_logs_stay_text_and_files_are_saved(page, server):
    open_run(page, server, server.start("Publish", text=MARKUP), "completed")
    node(page, "Write").click()
    expect(page.get_by_role("log")).to_have_text(MARKUP)
    expect(region(page, "Arguments").locator("dd")).to_have_text(f'"{MARKUP}"')
    expect(page.locator("main img, dd b, pre b")).to_have_count(0)
    with page.expect_download() as saved:
        region(page, "Files").get_by_role("button").click()
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("page.html", f"{MARKUP}\n")


def test_a_click_on_a_node_selects_that_node(page, server):
    open_run(page, server, server.start("Ship", n=20), "completed")
    expect(node(page, "Parcel").locator(".mark")).to_have_text("↷")
    fitted = page.locator("svg").get_attribute("viewBox")
    button(page, "Zoom out").click()
    page.locator(".canvas").press("ArrowLeft")
    assert page.locator("svg").get_attribute("viewBox") != fitted
    for name, status, said in [
        ("Size", "completed", "took the port large"),
        ("Parcel", "skipped", "its branch was not taken"),
        ("Freight", "completed", "completed"),
    ]:
        node(page, name).click()
        expect_step(page, name)
        expect(region(page, "Step")).to_contain_text(said)
        expect(page.locator('[aria-pressed="true"]')).to_have_attribute("data-node", name)
        expect(page.locator('[aria-current="true"]')).to_have_text(name)
        expect(node(page, name)).to_have_attribute("data-status", status)


def test_each_pass_of_a_loop_can_be_reached(page, server):
    open_run(page, server, server.start("Batch", weights=list(range(71))), "failed")
    node(page, "Ship/Freight").click()
    expect_step(page, "Each[70]/Send/Freight")
    button(page, "Whole run").click()
    button(page.get_by_role("table"), "Each").click()
    passes = region(page, "Passes")
    expect(passes).to_contain_text("1 to 50 of 71 passes")
    button(passes, "Next").click()
    button(passes, "Pass 52, completed").click()
    button(page.get_by_role("table"), "Send").click()
    expect_step(page, "Each[52]/Send")
    button(page, "Show the steps inside").click()
    expect(page.locator("tbody th")).to_have_count(3)
    node(page, "Ship/Size").click()
    expect_step(page, "Each[52]/Send/Size")
    page.reload()
    expect(region(page, "Arguments").locator("dd")).to_have_text("52")


def test_a_stopped_step_is_repeated_only_after_confirming(page, server):
    run = server.start("Pay")
    open_run(page, server, run, "running")
    until((server.project / "charged").exists)
    node(page, "Charge").click()
    expect(button(page, "Stop this step")).to_be_visible()
    server.project.write("go", "")
    expect(page.get_by_role("log")).to_have_text("paying")
    button(page, "Stop").click()
    button(page, "Resume").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("`Charge` was cut off.*Is it safe to repeat"))
    button(page, "Cancel").click()
    assert server.get(f"/runs/{run}")["attempts"] == 1
    button(page, "Resume").click()
    button(page, "Repeat").click()
    expect_status(page, "completed")


def test_retrying_keeping_and_clearing(page, server):
    run = server.start("Mend")
    open_run(page, server, run, "failed")
    server.project.write("mended", "")
    button(page, "Retry").click()
    expect_status(page, "completed")
    node(page, "Flaky").click()
    (server.project / "mended").unlink()
    button(page, "Retry from this step").click()
    expect_status(page, "failed")

    button(page, "Keep").click()
    expect(button(page, "Clear")).to_have_count(0)
    page.get_by_role("link", name="Disk space").click()
    expect(page.get_by_role("row", name=f"{run} Mend")).to_contain_text("kept")
    page.get_by_role("link", name="Runs").click()
    page.get_by_label("Status").select_option("failed")
    page.get_by_role("link", name=run, exact=True).click()
    button(page, "Stop keeping").click()
    button(page, "Clear").click()
    button(page.get_by_role("dialog"), "Clear").click()
    expect(page).to_have_url(f"{server.url}#/runs")
    assert server.call("GET", f"/runs/{run}").status == 404


def test_live_updates_leave_a_half_typed_answer_alone(page, server):
    first = server.start("Audit")
    page.get_by_role("link", name="Inbox").click()
    answer = page.get_by_label("Answer Int")
    answer.fill("4")
    second = server.start("Audit")
    expect(page.locator("main h2")).to_have_text(["How <i>many</i>?"] * 2)
    expect(answer.first).to_be_focused()
    page.keyboard.type("2\n")
    assert server.wait_for(first, "completed")["outputs"] == {"value": 42}
    expect(answer).to_have_count(1)
    button(page, "Decline").click()
    assert server.wait_for(second, "failed")["error"]["code"] == "declined"


def test_state_is_set_and_reset(page, server):
    page.get_by_role("link", name="State").click()
    stock = region(page, "stock")
    button(stock, "Edit").click()
    stock.get_by_label("stock Int").fill("-9007199254740993")
    button(stock, "Save").click()
    expect(stock.locator("dd")).to_have_text("-9007199254740993")
    button(stock, "Reset").click()
    button(page.get_by_role("dialog"), "Reset").click()
    expect(stock.locator("dd")).to_have_text("5")
    for value in (6, 5):
        server.call("PUT", "/state", {"file": "shop.pipe", "name": "stock", "value": value})
        expect(stock.locator("dd")).to_have_text(str(value))


def test_triggers_are_switched_and_fired(page):
    triggers = region(region(page, "shop.pipe"), "Triggers")
    button(triggers, "Switch off").click()
    button(triggers, "Switch on").click()
    expect(button(triggers, "Switch off")).to_be_visible()
    triggers.get_by_label("Event data").fill("3")
    button(triggers, "Fire Ship").click()
    triggers.get_by_role("link").click()
    expect(region(page, "Outputs").locator("dd")).to_have_text("3")


def test_a_pipeline_shows_its_picture(page):
    button(region(page, "Release"), "Picture").click()
    node(page, "Approve").click()
    expect(page.locator('[aria-pressed="true"]')).to_have_attribute("data-node", "Approve")
    button(region(page, "Release"), "Picture").click()
    expect(page.locator("svg")).to_have_count(0)


def test_a_broken_file_shows_its_diagnostics(page, server):
    server.project.write("draft.pipe", "task A {}\npipeline Draft { use A }")
    expect(button(page, "Start Draft")).to_be_visible()
    server.project.write("draft.pipe", "task A {}\npipeline Draft { use Absent }")
    expect(region(page, "draft.pipe")).to_contain_text(re.compile(r"last good version.*2:22: error\[T0002\]", re.S))
    expect(button(page, "Start Draft")).to_be_visible()


def test_a_lost_connection_is_shown_and_retried(page):
    page.route("**/api/events*", lambda route: route.abort())
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#trouble")).to_have_text("The connection to the server is lost. Trying again…")
    page.unroute("**/api/events*")
    expect(page.get_by_role("table")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
