"""Questions on a terminal."""

import os
import pty
import select
import signal
import subprocess

import pytest

import pipec
from driving import COMMAND, here, until
from pipec.api.history import questions_of

TWO = r"""
    task Count -> Int { ask "How many{{ '\\x1b' }}[2J?" }
    task Sure -> Bool { ask "Sure?" }
    pipeline Main -> (count: Int, sure: Bool) {
        use Count -> output.count use Count.ok -> Sure use Sure -> output.sure
    }
"""


class Terminal:
    def __init__(self, arguments):
        self._end, theirs = pty.openpty()
        self._unread = b""
        self.process = subprocess.Popen(
            [COMMAND, *arguments],
            env=os.environ | {"TERM": "xterm"},
            preexec_fn=lambda: (os.login_tty(theirs), signal.signal(signal.SIGINT, signal.SIG_DFL)),
        )
        self._theirs = theirs

    def expect(self, text):
        until(lambda: text.encode() in self._read())
        self._unread = self._unread.partition(text.encode())[2]

    def reply(self, prompt, keys):
        self.expect(prompt)
        os.write(self._end, keys.encode())

    def status(self):
        until(lambda: (self._read(), self.process.poll())[1] is not None)
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._end)
        os.close(self._theirs)

    def _read(self):
        while select.select([self._end], [], [], 0)[0]:
            self._unread += os.read(self._end, 65_536)
        return self._unread


@pytest.fixture
def terminal(project):
    opened = []

    def start(*arguments):
        opened.append(Terminal(arguments))
        return opened[-1]

    yield start
    for each in opened:
        each.close()


def test_an_ill_typed_answer_asks_again(project, terminal):
    project.write("main.pipe", TWO)
    screen = terminal("run", "main.pipe")
    screen.expect(r"How many\x1b[2J?")
    screen.reply("> ", "lots\n")
    screen.expect("a whole number")
    screen.reply("> ", "3\n")
    screen.reply("y/n> ", "Y\n")

    screen.expect('"count": 3')
    screen.expect('"sure": true')
    assert screen.status() == 0


@pytest.mark.parametrize(("keys", "status", "advice"), [("\x04", 3, "answer"), ("\x03", 130, "resume")])
def test_leaving_a_question(project, terminal, keys, status, advice):
    project.run(TWO)
    screen = terminal("answer", "last", "--value", "3")
    screen.reply("y/n> ", keys)

    screen.expect(f"pipec {advice} ")
    assert screen.status() == status


def test_the_prompt_moves_on_when_another_process_answers(project, terminal):
    project.run(TWO)
    screen = terminal("resume", "last")
    screen.reply("> ", "half an answer")
    pipec.answer("last", value=3)
    screen.reply("y/n> ", "/decline\n")

    screen.expect("declined")
    assert (screen.status(), questions_of(here(), "last")) == (1, [])


def test_the_prompt_ends_at_the_deadline(project, terminal):
    project.write("main.pipe", 'task Sure -> Bool { ask "Sure?" timeout 300ms } pipeline Main { use Sure }')
    screen = terminal("run", "main.pipe")

    screen.expect("step_timeout")
    assert screen.status() == 1


def test_a_question_is_put_while_another_branch_works(project, terminal):
    project.write(
        "main.pipe",
        """
        task Gate { shell "until [ -e open ]; do sleep 0.02; done" }
        task Sure -> Bool { ask "Sure?" }
        task Open { shell "touch open" }
        pipeline Main { parallel { use Gate use Sure -> Open } }
        """,
    )
    screen = terminal("run", "main.pipe", "-j", "2")
    screen.reply("y/n> ", "n\n")

    assert screen.status() == 0
