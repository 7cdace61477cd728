"""Typer and FastAPI take computed parameters only through a function's signature. Only this module makes one."""

from collections.abc import Callable, Iterable
from functools import update_wrapper
from inspect import Parameter, Signature
from typing import Any


def with_parameters(
    wrapper: Callable[..., Any], wrapped: Callable[..., Any], parameters: Iterable[Parameter], result: Any = None
) -> Callable[..., Any]:
    """Give `wrapper`, which takes any keywords, the name and docstring of `wrapped` and these parameters."""
    keywords = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters]
    update_wrapper(wrapper, wrapped)
    vars(wrapper)["__signature__"] = Signature(keywords, return_annotation=result)
    wrapper.__annotations__ = {each.name: each.annotation for each in keywords}
    return wrapper
