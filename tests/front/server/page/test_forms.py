"""What is typed into the page reaches the store exactly, or is refused at its field."""

import json
import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from browsing import button, expect_status, link, opened, outcome, region, visit


def mistakes(page):
    """The message under each field that has one, by the field's label."""
    expect(page.get_by_role("alert").filter(has_text="a change")).to_be_visible()
    return dict(
        page.evaluate("""() => [...document.querySelectorAll("[aria-invalid]")].map((field) => [
            field.labels[0].textContent.replace(/ \\S+$/, ""),
            document.getElementById(field.getAttribute("aria-describedby")).textContent,
        ])""")
    )


def upload(page, label, name, data):
    page.get_by_label(f"Upload {label}").set_input_files({"name": name, "mimeType": "text/csv", "buffer": data})


def test_every_mistake_shows_at_its_field_and_each_type_is_sent_exactly(page, server):
    link(page, "Order in shop.pipe").click()
    expect(page.locator(".prose")).to_have_text("Takes <b>every</b> kind of input.")
    page.get_by_label("id Int").fill("80a1")
    for _ in range(3):
        button(page, "Add to lines").click()
    page.get_by_label("lines 3.count").fill(str(2**63))
    button(page, "Remove lines 1").click()
    button(page, "Add to prices").click()
    page.keyboard.type("__proto__")
    page.get_by_label("prices 1 Float").fill("1e999")
    page.get_by_label("sheet File").fill("absent.csv")
    page.get_by_label("extra").fill("{")
    button(page, "Start").click()

    found = mistakes(page)
    assert found.keys() == {"id", "lines 2.count", "prices 1", "sheet", "extra"}
    assert "64 bits" in found["lines 2.count"] and "absent.csv" in found["sheet"] and "too large" in found["prices 1"]
    expect(page.get_by_label("id Int")).to_be_focused()
    expect(page.get_by_label("id Int")).to_be_in_viewport()

    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(str(2**63 - 1))
    page.get_by_label("lines 2.item").fill("tea")
    page.get_by_label("lines 2.count").fill("08001")
    page.get_by_label("prices 1 Float").fill(".5")
    page.get_by_label("extra").fill('{"b": 1.0, "10": 9007199254740993, "2": null}')
    page.get_by_label("urgent").check()
    upload(page, "sheet", "売上\u3000一覧\u00a0\u202f.csv", b"1,2")
    button(page, "Start").dblclick()
    run = server.get(f"/runs/{expect_status(page, 'completed')}")
    inputs = run["inputs"]
    assert (run["started_by"], server.get("/runs", pipeline="Order")["total"]) == ("web page", 1)
    assert (server.project / inputs["sheet"]).read_bytes() == b"1,2"
    assert json.dumps(inputs["extra"]) == '{"b": 1.0, "10": 9007199254740993, "2": null}'
    assert inputs == inputs | {
        "id": 2**63 - 1,
        "lines": [{"item": "", "count": 1, "next": None}, {"item": "tea", "count": 8001, "next": None}],
        "prices": {"__proto__": 0.5},
        "coupon": None,
        "urgent": True,
        "note": "none",
    }

    page.go_back()
    expect(page.get_by_label("lines 2.count")).to_have_value("08001")
    button(page, "Reset").click()
    page.go_forward()
    button(page, "Run again").click()
    expect(page.get_by_label("lines 2.count")).to_have_value("8001")
    button(page, "Start").click()
    again = expect_status(page, "completed")
    assert again != run["run_id"] and json.dumps(server.get(f"/runs/{again}")["inputs"]) == json.dumps(inputs)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text('012"\\:,[}é ') | st.just("__proto__"), inner),
        max_leaves=12,
    ),
    st.sampled_from([None, 1]),
)
def test_laying_data_out_changes_no_digit_and_moves_no_key(page, data, indent):
    script = 'async (text) => (await import("./model/json.js")).pretty(text)'
    assert json.dumps(json.loads(page.evaluate(script, json.dumps(data, indent=indent)))) == json.dumps(data)


def test_choices_times_and_durations(browser, server):
    with opened(browser, server.address, timezone_id="Europe/Oslo") as page:
        visit(page, "pipelines/Book")
        page.get_by_label("within").fill("soon")
        button(page, "Start").click()
        assert len(mistakes(page)) == 3
        page.get_by_label("courier").check()
        page.get_by_label("at Time").fill("2026-03-01T02:00")
        page.get_by_label("within").fill("1h30m")
        button(page, "Start").click()
        inputs = server.get(f"/runs/{expect_status(page, 'completed')}")["inputs"]
        assert inputs == {"speed": "courier", "at": "2026-03-01T01:00:00Z", "within": "5400s"}
        button(page, "Run again").click()
        expect(page.get_by_label("at Time")).to_have_value("2026-03-01T02:00")
        expect(page.get_by_label("courier")).to_be_checked()


def test_a_sheet_is_checked_cell_by_cell_and_an_unused_upload_can_be_cleared(page, server):
    visit(page, "pipelines/Stock")
    button(page, "Sheet").click()
    upload(page, "sales", "sales.csv", b"item,count\ntea,two\nrice,x\n")
    button(page, "Start").click()
    assert all(cell in mistakes(page)["sales"] for cell in ("two", '"x"'))

    upload(page, "sales", "sales.csv", b"Item;Count;Prise\ntea;2;3\n")
    button(page, "Start").click()
    expect(page.get_by_role("dialog")).to_contain_text("Prise")
    button(page, "Cancel").click()
    uploads = server.get("/space")["uploads"]["count"]
    button(page, "Start").click()
    button(page, "Go on").click()
    run = server.get(f"/runs/{expect_status(page, 'completed')}")
    assert run["inputs"] == {"sales": [{"item": "tea", "count": 2, "price": 1.0}]}
    assert server.get("/space")["uploads"]["count"] == uploads

    link(page, "Disk space").click()
    page.get_by_role("button", name="unused").click()
    button(page.get_by_role("dialog"), "Clear").click()
    expect(outcome(page)).to_contain_text("Cleared")
    assert server.get("/space")["uploads"]["unneeded"] == 0


def test_a_file_that_is_too_large_or_has_changed_is_not_sent(page, server, tmp_path):
    visit(page, "pipelines/Stock")
    button(page, "Sheet").click()
    sent = []
    page.on("request", lambda request: "/uploads?" in request.url and sent.append(request))
    (picked := tmp_path / "sales.csv").touch()
    os.truncate(picked, 2**30 + 1)
    page.get_by_label("Upload sales").set_input_files(picked)
    button(page, "Start").click()
    assert "an upload may be 1.1 GB" in mistakes(page)["sales"]

    picked.write_text("item,count\n")
    os.utime(picked, (1, 1))
    button(page, "Start").click()
    expect(page.get_by_text("Pick it again")).to_be_visible()
    assert sent == []


def test_state_keeps_its_data_as_written(page, server):
    def stored(name):
        (file,) = (each for each in server.get("/state")["files"] if each["file"] == "shop.pipe")
        return next(json.dumps([each["status"], each["value"]]) for each in file["variables"] if each["name"] == name)

    def save(name, text=None):
        button(region(page, name), "Edit").click()
        expect(region(page, name).get_by_role("textbox")).to_be_focused()
        if text:
            region(page, name).get_by_role("textbox").fill(text)
        button(page, "Save").click()

    link(page, "State").click()
    save("layout")
    expect(outcome(page)).to_have_text("Set layout.")
    assert stored("layout") == '["stored", {"x": 1.0, "big": 9007199254740993}]'
    save("layout", text := '{"b": 1, "10": 2, "2": 3}')
    expect(region(page, "layout").locator("pre")).to_have_text(text)
    assert stored("layout") == f'["stored", {text}]'

    server.call("PUT", "/state", {"file": "shop.pipe", "name": "backlog", "value": [{"item": "tea"}] * 51})
    expect(region(page, "backlog")).to_contain_text("tea")
    save("backlog", '[{"item": "tea", "cuont": 2}]')
    assert "did you mean count" in mistakes(page)["backlog"]
    button(page, "Cancel").click()

    button(region(page, "layout"), "Reset").click()
    button(page.get_by_role("dialog"), "Reset").click()
    expect(outcome(page)).to_have_text("Reset layout.")
    assert stored("layout").startswith('["initial"')


def test_a_signal_wakes_the_run_and_the_pass_on_its_card(page, server):
    first, second = (server.wait_for(server.start("Race", lanes=lanes), "waiting") for lanes in ([0], [0, 1]))
    page.get_by_role("link", name="Inbox").click()
    for step, data in [("Lanes[1]/Green", "222"), ("Lanes[0]/Green", "111")]:
        region(page, f"{step} of the run {second['run_id']}").get_by_label("Data").fill(data)
        page.keyboard.press("Enter")
        expect(outcome(page)).to_have_text(f"The signal woke {step} of the run {second['run_id']}.")
    assert server.wait_for(second["run_id"], "completed")["outputs"] == {"value": [111, 222]}
    assert [ask["run_id"] for ask in server.get("/asks")["asks"]] == [first["run_id"]]
    server.post(f"/runs/{first['run_id']}/stop")


def test_of_two_tabs_that_answer_at_once_the_loser_is_told(page, server):
    run = server.start("Agree")
    with page.context.expect_page() as opening:
        page.get_by_role("link", name="Inbox").click(modifiers=["ControlOrMeta"])
    other, held = opening.value, []
    other.route("**/answer", lambda route: held.append(route))
    button(other, "No").click()
    page.get_by_role("link", name="Inbox").click()
    button(page, "Yes").click()
    expect(outcome(page)).to_contain_text("Answered Sure")
    expect(button(other, "No")).to_have_count(0)
    held[0].continue_()
    expect(outcome(other)).to_contain_text("Your reply was not taken")
    assert server.wait_for(run, "completed")["outputs"] == {"value": True}
    assert server.get(f"/runs/{run}/step", step="Sure")["replied_by"] == "web page"


def test_live_updates_leave_a_half_typed_answer_alone(page, server):
    first = server.start("Audit")
    page.get_by_role("link", name="Inbox").click()
    answer = page.get_by_label("Answer Int")
    answer.fill("4")
    second = server.start("Audit")
    expect(page.locator("main h2")).to_have_text(["How <i>many</i>?"] * 2)
    page.keyboard.type("2\n")
    assert server.wait_for(first, "completed")["outputs"] == {"value": 42}
    expect(answer).to_have_count(1)
    answer.fill("7")
    server.post(f"/runs/{second}/answer", {"decline": True})
    expect(outcome(page)).to_contain_text("Your reply was not taken")
