"""The samples that branch, loop, keep state and import. Each runs from a folder other than its own."""

import hashlib
import json

import pytest

import pipec
from driving import ROOT, fates

SAMPLES = ROOT / "samples"
ORDERS = SAMPLES / "orders" / "orders.pipe"
CHECKSUMS = SAMPLES / "checksums" / "checksums.pipe"
LOAN = SAMPLES / "loan.pipe"
WELCOME = SAMPLES / "welcome" / "welcome.pipe"
COMPARE = SAMPLES / "library" / "compare.pipe"

pytestmark = pytest.mark.usefixtures("project")


def lines_of(run):
    assert run.status == "completed", run.error
    return run.outputs["value"].splitlines()


@pytest.mark.parametrize("jobs", [1, 4])
def test_each_order_takes_its_route(jobs):
    run = pipec.run(ORDERS, jobs=jobs)

    assert lines_of(run) == [
        "101: charged 42.50",
        "102: held for review",
        "103: not charged (ValueError: cannot take payment by cheque)",
        "104: nothing to pay",
    ]
    charges = [fates(run)[f"Each[{index}]/Charge"] for index in range(4)]
    assert charges == ["completed", "branch_not_taken", "failed", "branch_not_taken"]
    assert [step.attempts for step in run.steps if step.status == "failed"] == [1]


@pytest.mark.parametrize(
    ("totals", "lines"), [([], []), ([50, 50.01], ["0: charged 50.00", "1: held for review"])], ids=["none", "boundary"]
)
def test_other_orders(project, totals, lines):
    orders = [{"id": index, "total": total, "payment": "card"} for index, total in enumerate(totals)]
    path = project.write("today.json", json.dumps(orders))

    assert lines_of(pipec.run(ORDERS, {"orders": path, "review_above": 50})) == lines


def test_checksums_leave_out_the_empty_file():
    assert lines_of(pipec.run(CHECKSUMS)) == [
        "360e721beb605a1de385e8a218d390dd80040eed8f108458b14a5f66cd6dfcb5  ./notes/site visit.txt",
        "2fb8ee95093c234b3d8d25149def349234249bc4f41200852fa064a5bb70ff4f  ./readings.csv",
    ]


@pytest.mark.parametrize("names", [[], ["$HOME *.txt", "-", "-n", "März/plan"]], ids=["none", "awkward"])
def test_checksums_of_another_folder(project, names):
    folder = project / "scans [old]"
    folder.mkdir()
    files = {name: project.write(folder / name, name) for name in names}

    assert lines_of(pipec.run(CHECKSUMS, {"folder": folder})) == [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  ./{name}" for name, path in files.items()
    ]


def test_the_loan_rate_converges_in_thirty_passes():
    run = pipec.run(LOAN)

    assert lines_of(run) == ["6.033% a year"]
    assert sum(step.node == "Halve" for step in run.steps) == 30


@pytest.mark.parametrize(("rate", "line"), [(0.01, "12.000% a year"), (0.0025, "3.000% a year")])
def test_the_loan_rate_is_the_one_that_gave_the_payment(rate, line):
    loan = {"amount": 5000, "payment": 5000 * rate / (1 - (1 + rate) ** -24), "months": 24}

    assert lines_of(pipec.run(LOAN, {"loan": loan})) == [line]


def test_a_loan_that_is_never_repaid_is_refused():
    run = pipec.run(LOAN, {"loan": {"amount": 5000, "payment": 10, "months": 12}})

    assert (run.status, run.error.step) == ("failed", "Start")


@pytest.mark.parametrize(
    ("inputs", "subject", "tips"),
    [
        ({}, "Welcome to your team's workspace", ["- Invite your team. Open seats: 4."]),
        ({"seats": 1}, "Welcome", []),
        ({"trial": True}, "Your trial has started", ["- Choose a plan within 14 days."]),
    ],
)
def test_the_welcome_suits_the_account(inputs, subject, tips):
    assert lines_of(pipec.run(WELCOME, inputs)) == [
        "To: office@example.com",
        f"Subject: {subject}",
        "",
        "Your account is ready.",
        "",
        "- Confirm your address.",
        *tips,
    ]


def test_the_library_uses_its_own_module(project):
    project.write("words.py", "def split(file): return []")

    assert pipec.run(COMPARE).outputs == {"added": ["and", "encrypted", "hour", "month"], "removed": ["night", "week"]}
