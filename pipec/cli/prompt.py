"""Putting a live run's questions to the person at the terminal.

A thread asks, and leaves each answer in the store as `pipec answer` does, so the run goes on meanwhile and another
process may answer first. It learns from the run's progress that a question has opened or closed.
"""

import os
import select
import sys
import termios
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from queue import SimpleQueue
from typing import Self

from pipec.cli.console import Stream
from pipec.project import Project
from pipec.render.next_steps import question_lines
from pipec_model.errors import PipecError
from pipec_model.graph.nodes import AskNode, Graph
from pipec_runtime.records.run import Progress
from pipec_runtime.records.step_ids import node_of, without_passes
from pipec_runtime.runs import reply
from pipec_runtime.runs.reply import Question, Typed

DECLINE = "/decline"
_LOOK_EVERY = 0.05


def can_prompt(err: Stream) -> bool:
    if not (sys.stdin.isatty() and err.file.isatty()):
        return False
    try:
        # The system would suspend a background job that read its terminal.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True


class Prompter:
    """`clear_screen` keeps the live progress away for as long as a question is shown."""

    def __init__(
        self, project: Project, graph: Graph, err: Stream, clear_screen: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._err = err
        self._clear_screen = clear_screen
        self._is_ask = cache(lambda shape: isinstance(node_of(graph, shape), AskNode))
        self._store = project.store()
        self._run_id = ""
        self._waiting: dict[str, Progress] = {}
        self._to_ask: SimpleQueue[Progress | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._ask_all, name="pipec-prompt", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()
        self._to_ask.put(None)
        self._thread.join()

    def began(self, run_id: str) -> None:
        self._run_id = run_id

    def watch(self, change: Progress) -> None:
        if change.status == "waiting" and self._is_ask(without_passes(change.id)):
            self._waiting[change.id] = change
            self._to_ask.put(change)
        else:
            self._waiting.pop(change.id, None)

    def attends(self) -> bool:
        return bool(self._waiting) and self._thread.is_alive()

    def _ask_all(self) -> None:
        # Ctrl-D, or the loss of the terminal, ends the asking and leaves the questions open.
        with self._store, suppress(EOFError, OSError, termios.error):
            while (change := self._to_ask.get()) is not None:
                if not self._is_open(change):
                    continue
                try:
                    for question in reply.open_questions(self._store, self._run_id, change.id):
                        with self._clear_screen():
                            self._ask(question, change)
                except PipecError as fault:
                    self._err.error(fault.message)
                    return

    def _is_open(self, change: Progress) -> bool:
        return self._waiting.get(change.id) is change

    def _ask(self, question: Question, change: Progress) -> None:
        err, is_bool = self._err, question.type.removesuffix("?") == "Bool"
        # What was typed before the question appeared is no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        err.lines(question_lines(question, err.paint))
        err.line(err.paint(f"  Type {DECLINE} to decline, or Ctrl-D to answer later.", "dim"))
        while (text := self._read_line("y/n> " if is_bool else "> ", change)) is not None:
            try:
                reply.answer(self._store, question.run_id, question.step, Typed(text), decline=text.strip() == DECLINE)
                return
            except PipecError as refusal:
                if refusal.code == "ask_closed":
                    break
                err.error(refusal.message)
        err.line(err.paint(f"{question.step} takes no answer here any more.", "dim"))

    def _read_line(self, prompt: str, change: Progress) -> str | None:
        """None if the question closes first."""
        self._err.write(self._err.paint(prompt, "cyan"))
        line = b""
        try:
            while self._is_open(change):
                if select.select([sys.stdin], [], [], _LOOK_EVERY)[0]:
                    if not (typed := os.read(sys.stdin.fileno(), 65_536)):
                        raise EOFError
                    if (line := line + typed).endswith(b"\n"):
                        return line[:-1].decode(errors="replace")
            # Half an answer must not reach the next question, or the shell.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
            return None
        finally:
            if not line.endswith(b"\n"):
                self._err.line("")
