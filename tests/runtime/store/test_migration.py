"""The steps of a store of format 1 mean the same in the present format."""

import sqlite3
from contextlib import closing

import pytest

from pipec_runtime.store import Store, database
from pipec_runtime.store.steps import Steps

RELEASED_ROWS = {
    "Thrice": ("completed", r'"attempts":3,"jobs":[1,4,9],"result":{"value":"\/<store>/runs/é","n":1.0}'),
    "Later": ("waiting", '"attempts":1,"jobs":[2],"deadline":1790000000.25,"backing_off":true'),
    "Nap": ("waiting", '"deadline":1790000000.5'),
    "Caught": ("failed", '"handled":true,"earlier_sets":{"n":1}'),
    "Decoy": ("completed", '"result":{"sets":{},"handled":true,"jobs":[7]}'),
    "Unreached": ("skipped", '"reason":"run_stopped"'),
}


@pytest.fixture
def steps(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as connection, connection:
        connection.executescript((database.FORMATS / "1.sql").read_text())
        connection.executescript(f"PRAGMA application_id = {database.APPLICATION_ID}; PRAGMA user_version = 1")
        for position, (name, (status, rest)) in enumerate(RELEASED_ROWS.items()):
            row = f'{{"id":"{name}","node":"{name}","position":{position},"status":"{status}",{rest}}}'
            connection.execute("INSERT INTO steps VALUES (?, ?, ?, ?)", (2**32 + position, name, status, row.encode()))
        connection.execute("INSERT INTO steps VALUES (?, 'Damaged', 'failed', ?)", (2**33, b'{"id":'))
    with Store(tmp_path) as store:
        yield Steps(store, 1)


def test_jobs_become_tries_and_values_stay_as_they_were(steps, tmp_path):
    rows = {row.id: row for row in steps.rows()}
    thrice = rows["Thrice"]
    tries = [*steps.earlier_tries(thrice), thrice.last_try]
    assert [(each.attempt, each.number) for each in tries] == [(1, 1), (2, 4), (3, 9)]
    assert repr(thrice.result) == repr({"value": f"{tmp_path}/runs/é", "n": 1.0})
    assert rows["Decoy"].last_try is None
    assert {name: row.retry_at for name, row in rows.items() if row.retry_at} == {"Later": 1790000000.25}


def test_the_columns_say_what_the_rows_do(steps):
    assert [row.id for row in steps.setting_state()] == ["Caught"]
    assert steps.columns("id", "AND handled") == [("Caught",)]
    assert steps.columns("id, reason", "AND reason IS NOT NULL") == [("Unreached", "run_stopped")]


def test_tries_go_with_their_steps(steps):
    thrice = next(steps.rows())
    steps.delete()
    assert steps.earlier_tries(thrice) == []
