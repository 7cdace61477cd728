"""What a run waits for, and the command that takes it further."""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from pipec.render.runs import reply_command
from pipec.render.text import Paint, harmless, harmless_lines
from pipec_runtime.records.hints import command
from pipec_runtime.records.run import Run, RunDetails
from pipec_runtime.runs.reply import Question

MOST_QUESTIONS_SHOWN = 10


def advice_lines(run: Run | RunDetails, questions: Sequence[Question], paused: bool, paint: Paint) -> Iterator[str]:
    """`paused` says that the run was left with steps that could start."""
    for question in questions[:MOST_QUESTIONS_SHOWN]:
        reply = paint(reply_command(question, _example(question)), "cyan")
        yield from ("", *question_lines(question, paint), f"  {reply}")
    if (hidden := len(questions) - MOST_QUESTIONS_SHOWN) > 0:
        yield from ("", f"See the other {hidden:,}: {paint(command('runs', 'asks', run.run_id), 'cyan')}")
    if run.status == "failed":
        yield f"Repeat what failed: {paint(command('retry', run.run_id), 'cyan')}"
    elif run.status == "running":
        yield f"Follow it: {paint(command('runs', 'logs', run.run_id, '--follow'), 'cyan')}"
    elif run.status != "completed" and (paused or not questions):
        yield f"Carry it on: {paint(command('resume', run.run_id), 'cyan')}"


def question_lines(question: Question, paint: Paint) -> Iterator[str]:
    if question.kind == "ask":
        first, *rest = harmless_lines(question.text)
        yield f"{paint(question.step, 'bold')} asks: {first}"
        yield from (f"  {line}" for line in rest)
    else:
        yield f"{paint(question.step, 'bold')} waits for the signal `{harmless(question.text)}`"
    if question.choices:
        yield f"  {paint('choices', 'dim')}  " + harmless(
            ", ".join(_typed(each, question) for each in question.choices)
        )
    elif question.kind == "ask" or question.type != "Json":
        yield f"  {paint('type', 'dim')}     {harmless(question.type)}"
    if question.deadline:
        yield f"  {paint('until', 'dim')}    {datetime.fromisoformat(question.deadline):%Y-%m-%d %H:%M:%S}"


def _example(question: Question) -> str:
    if question.choices:
        return _typed(question.choices[0], question)
    return "true" if question.type == "Bool" else "VALUE"


def _typed(choice: Any, question: Question) -> str:
    """A choice as a person must type it."""
    is_text = isinstance(choice, str) and question.type.removesuffix("?") in ("Text", "File", "Dir")
    return str(choice) if is_text else json.dumps(choice, ensure_ascii=False)
