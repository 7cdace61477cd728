"""The editor in a browser. What an action did is read from the file."""

import re
import shutil

import pytest
from playwright.sync_api import expect

from browsing import MARKUP, PHONE, button, chromium, expect_to_fit, node, opened, outcome, region, tab_to
from driving import ROOT, until
from pipec_compiler.workspace import Workspace

ORDERS = ROOT / "samples" / "orders"
SIGNATURE = '(orders: File = flow.dir + "/orders.json", review_above: Float = 1000) -> Text'
MIDDLE_OF_PATH = """(path) => {
    const { x, y } = path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM());
    return [x, y];
}"""
TASKS = """\
// Kept as   it is.
task Add(n: Int) -> Int { return n + 1 }
task Double(n: Int) -> Int { return n * 2 }
task Show(text: Text) -> Text { return text }
switch Size(n: Int) {
    case big when n > 9
}

"""
CHAIN = (
    TASKS
    + "pipeline Main(n: Int) -> Int {\n    use input.n -> Add\n    use Add -> Double\n    use Double -> output\n}\n"
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as made:
        yield made


@pytest.fixture
def page(browser, editor, file):
    file.write_text(CHAIN)
    with opened(browser, editor.address, viewport={"width": 1440, "height": 1000}) as made:
        expect(node(made, "Double")).to_be_visible()
        yield made


def wires(path):
    wiring = Workspace(lambda each: each.read_bytes()).module(path).pipelines["Main"].wiring
    return [(each.source, each.port, each.target, each.input) for each in wiring.edges]


def body(file):
    """The statements of `Main`, on one line."""
    return " ".join(re.search(r"^pipeline Main.*?\{$(.*?)^\}", file.read_text(), re.S | re.M)[1].split())


def port(page, name, side, port):
    return node(page, name).locator(f'.{side}[data-port="{port}"]')


def hold_wire(page, source, output):
    port(page, source, "out", output).hover()
    page.mouse.down()


def drop_on(page, target):
    target.hover()
    page.mouse.up()


def saved(page):
    expect(page.locator(".live")).to_have_text("Saved")
    expect(page.get_by_role("dialog")).to_have_text([])


def key(page, keys, *answers):
    """Press a key, and type each answer into the dialog that it opens. A tab goes to the next field."""
    page.keyboard.press(keys)
    for answer in answers:
        expect(page.locator("dialog :focus")).to_be_visible()
        for number, text in enumerate(answer.split("\t")):
            if number:
                page.keyboard.press("Tab")
            page.keyboard.insert_text(text)
        page.keyboard.press("Control+Enter")
    saved(page)


def go_to(page, name):
    names = page.get_by_role("option").evaluate_all("rows => rows.map((row) => row.dataset.node)")
    for each in ["Home", *["ArrowDown"] * names.index(name)]:
        page.keyboard.press(each)


def begin_orders(page, file, pipeline):
    """Gives the sample's nodes and wires."""
    shutil.copytree(ORDERS, file.parent, dirs_exist_ok=True)
    file.write_text(
        re.sub(r"///[^\n]*\npipeline Main.*?\n\}\n", pipeline, (ORDERS / "orders.pipe").read_text(), flags=re.S)
    )
    expect(node(page, "Double")).to_have_count(0)
    wanted = wires(ORDERS / "orders.pipe")
    return list(dict.fromkeys(target for _, _, target, _ in wanted if target != "output")), wanted


def expect_orders(editor, file):
    assert sorted(wires(file)) == sorted(wires(ORDERS / "orders.pipe"))
    done = editor.project.command("test", "main.pipe")
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout + done.stderr


def test_the_orders_sample_is_built_with_the_mouse(page, editor, file):
    names, wanted = begin_orders(page, file, f"pipeline Main{SIGNATURE} {{}}\n")
    for name in names:
        button(region(page, "Palette"), name).click()
    for source, output, target, input in wanted:
        saved(page)
        button(page, "Show all").click()
        hold_wire(page, source, output)
        drop_on(page, port(page, target, "in", input).and_(page.locator(".lit")))
        expect(page.locator(f'[data-wire="{source}.{output} → {target}.{input}"]')).to_be_attached()
    expect_orders(editor, file)

    button(page, "Try").click()
    page.get_by_role("option", name="a lost connection").click()
    expect(region(page, "Try")).to_contain_text("Passed: a lost connection")
    statuses = {name: node(page, name).get_attribute("data-status") for name in ("Hold", "Charge", "Decline")}
    assert statuses == {"Hold": "skipped", "Charge": "failed", "Decline": "completed"}


def test_the_orders_sample_is_built_by_keyboard_alone(page, editor, file):
    tab_to(page, button(page, "List"))
    page.keyboard.press("Enter")
    names, wanted = begin_orders(page, file, "")
    tab_to(page, button(page, "New pipeline").first)
    key(page, "Enter", "Main")
    key(page, "o", SIGNATURE)
    for name in names:
        key(page, "a", name)
    for source, output, target, input in wanted:
        go_to(page, source)
        key(page, "c", f"{source}.{output} {target}.{input}")
    expect(node(page, "Decline")).to_contain_text("problem comes from Charge.error")
    expect_orders(editor, file)


@pytest.mark.parametrize("view", ["Canvas", "List"])
def test_each_action_changes_the_file_and_is_undone(page, file, view):
    def does(keys, *answers, gives):
        key(page, keys, *answers)
        assert gives in " ".join(file.read_text().split())

    button(page, view).click()
    node(page, "Add").locator("b").click()
    does("r", "Next", gives="task Next(n: Int)")
    does("n", "One more.", gives="/// One more. task Next")
    does("s", "n + 5", gives="use Next(n + 5)")
    does("y", gives="use Next(n + 5) as Next2")
    does("Alt+ArrowUp", gives="as Next2 use Next(n + 5) use")
    does("p", gives="parallel { use Next(n + 5) as Next2 }")
    does("u", gives="{ use Next(n + 5) as Next2 use")
    does("i", "n > 0", gives="if n > 0 { use Next(n + 5) as Next2 }")
    does("k", "", gives="} else {}")
    does("a", "Size", gives="as Next2 use Size }")
    does("k", "small\tn < 2", gives="case big when n > 9 case small when n < 2 }")
    does("m", "else", gives="else { use Size }")
    does("f", "[1, 2]\tk", gives="else { for k in [1, 2] { use Size } }")
    does("Delete", gives="else { }")
    node(page, "Double").locator("b").click()
    does("x", "Twice", gives="pipeline Twice(")
    key(page, "d", "output")
    assert not any(target == "output" for _, _, target, _ in wires(file))
    last = file.read_text()
    assert last.startswith("// Kept as   it is.\n")
    for _ in range(16):
        page.keyboard.press("Control+z")
    saved(page)
    assert file.read_text() == CHAIN
    for _ in range(16):
        page.keyboard.press("Control+Shift+z")
    saved(page)
    assert file.read_text() == last


def test_only_fitting_ports_light_up_and_a_cycle_is_refused_by_name(page, file):
    for name in ("Show", "Size"):
        button(region(page, "Palette"), name).click()
        expect(node(page, name)).to_have_attribute("data-status", "failed")
    before = file.read_text()
    hold_wire(page, "Double", "value")
    expect(port(page, "Size", "in", "n")).to_have_class(re.compile("lit"))
    assert page.locator('.lit:not([data-port="after"])').count() == 1
    drop_on(page, port(page, "Add", "in", "n"))
    expect(outcome(page)).to_have_text(re.compile("would close a cycle: .*Add.*Double"))
    hold_wire(page, "Double", "value")
    drop_on(page, port(page, "Show", "in", "text"))
    expect(outcome(page)).to_contain_text("gives Int, but Show.text takes Text")
    assert file.read_text() == before


def test_a_wire_to_an_output_with_no_port_asks_for_one(page, file):
    file.write_text(TASKS + "pipeline Main {\n    use Add(1)\n}\n")
    expect(node(page, "Double")).to_have_count(0)
    hold_wire(page, "Add", "value")
    drop_on(page, node(page, "output"))
    page.get_by_label("Parameters and result").fill("-> Int")
    key(page, "Control+Enter")
    hold_wire(page, "Add", "value")
    drop_on(page, node(page, "output").locator("b"))
    until(lambda: ("Add", "value", "output", "value") in wires(file))


def test_the_mouse_drags_into_a_block_and_cuts_a_wire(page, file):
    file.write_text(TASKS + "pipeline Main(n: Int) {\n    use Add(n)\n    if n > 0 {}\n}\n")
    block = page.locator(".frame-branch")
    button(region(page, "Palette"), "Size").locator("[draggable]").drag_to(block)
    until(lambda: body(file) == "use Add(n) if n > 0 { use Size }")
    expect(node(page, "Size")).to_be_visible()
    node(page, "Add").drag_to(block.locator("span"))
    until(lambda: body(file) == "if n > 0 { use Size use Add(n) }")
    saved(page)
    page.mouse.click(*page.locator('[data-wire="input.n → Add.n"]').evaluate(MIDDLE_OF_PATH))
    button(page, "Remove the wire").click()
    until(lambda: "Add" not in [target for _, _, target, _ in wires(file)])


def test_a_change_from_elsewhere_shows_and_is_never_overwritten(page, file):
    node(page, "Add").click()
    key(page, "n", "Mine.")
    page.keyboard.press("e")
    file.write_text(theirs := file.read_text().replace("n + 1", "n + 100"))
    expect(region(page, "Source")).to_contain_text("n + 100")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("Another editor has changed this text")
    key(page, "Escape")
    expect(button(page, "Undo")).to_be_disabled()

    # The file changes while the action is on its way.
    theirs += "// And more.\n"
    page.route("**/api/edits", lambda route: file.write_text(theirs) and route.continue_())
    button(page, "Delete").click()
    expect(outcome(page)).to_contain_text("changed elsewhere")
    assert file.read_text() == theirs


def test_a_syntax_error_leaves_the_last_picture_which_takes_no_edits(page, file):
    file.write_text(broken := CHAIN.replace("use Add -> Double", "use Add -> -> Double"))
    expect(page.get_by_role("alert")).to_contain_text("syntax error, on line 11")
    node(page, "Add").click()
    key(page, "Delete")
    expect(button(page, "Add").first).to_be_disabled()
    assert file.read_text() == broken
    file.write_text(CHAIN)
    expect(page.get_by_role("alert")).to_be_empty()
    key(page, "Delete")
    assert body(file) == "use Double -> output"


def test_users_text_stays_text_and_fits_a_phone(page, file):
    file.write_text(
        f'/// {MARKUP}\ntask Stop(text: Text) {{ fail "{MARKUP}" }}\n'
        f'pipeline Main {{\n    let shown = "{MARKUP}"\n    if shown == "{MARKUP}" {{ use Stop("{MARKUP}") }}\n}}\n'
    )
    node(page, "Stop").click()
    key(page, "t")
    expect(region(page, "Try")).to_contain_text(MARKUP)
    page.set_viewport_size(PHONE)
    for view in ("Canvas", "List"):
        button(page, view).click()
        expect(node(page, "shown")).to_contain_text(MARKUP)
        expect(region(page, "Selection")).to_contain_text(MARKUP)
        expect(page.locator("img, b:text-is('bold')")).to_have_count(0)
        expect_to_fit(page)
