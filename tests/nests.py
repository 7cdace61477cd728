"""Random well-formed nests of control flow, as `.pipe` source with a plain Python function that means the same.

Every piece takes a number and gives one, or fails. It may touch only the state variables whose names start with the
one it is handed: parallel branches get different ones, and concurrent passes get none.
"""

from collections import defaultdict
from itertools import count

from hypothesis import strategies as st

small = st.integers(1, 4)
shapes = st.recursive(
    st.tuples(st.sampled_from(["add", "flaky", "bump", "bump"]), small),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(["sequence", "switch", "fork", "fork", "optional"]), inner, inner),
        st.tuples(st.sampled_from(["map", "filter", "repeat"]), small, inner),
        st.tuples(st.sampled_from(["call", "rescue", "rescue", "retry"]), inner),
    ),
    max_leaves=12,
)


class Failure(Exception):
    """Holds the number of the task that failed."""


class Nest:
    def __init__(self, shape, random):
        self._random = random
        self._numbers = count()
        self._declarations, self._uses, self._in_body = [], [], False
        self._variables = {"v"}
        ends, self._meaning = self.rescue(["input.n"], "v", shape)
        report = self._task("(n: Int) -> List<Int>", f"return [n, {self._reading('v')}]", ends)
        self._use([report], "output")
        states = [f"state {name}: Int = 0" for name in sorted(self._variables)]
        main = f"pipeline Main(n: Int) -> List<Int> {{ {' '.join(self._uses)} }}"
        self.source = "\n".join([*states, *self._declarations, main])

    def evaluate(self, n):
        state = defaultdict(int)
        return [self._meaning(n, state), *(state[name] for name in sorted(self._variables))]

    def add(self, sources, variable, amount):
        return [self._task("(n: Int) -> Int", f"return n + {amount}", sources)], lambda n, state: n + amount

    def flaky(self, sources, variable, divisor):
        name = self._task("(n: Int) -> Int", f"return n + 0 / (n % {divisor})", sources)

        def meaning(n, state):
            if n % divisor == 0:
                raise Failure(int(name[1:]))
            return n

        return [name], meaning

    def bump(self, sources, variable, factor):
        if variable is None:
            return self.add(sources, variable, factor)
        self._variables.add(variable)
        body = f"set state.{variable} = (state.{variable} * {factor} + n + 1) % 997 return n + state.{variable}"

        def meaning(n, state):
            old, state[variable] = state[variable], (state[variable] * factor + n + 1) % 997
            return n + old

        return [self._task("(n: Int) -> Int", body, sources)], meaning

    def sequence(self, sources, variable, first, second):
        middle, before = self._piece(sources, variable, first)
        ends, after = self._piece(middle, variable, second)
        return ends, lambda n, state: after(before(n, state), state)

    def switch(self, sources, variable, even, odd):
        name = self._node("switch", "(n: Int)", "case even when n % 2 == 0", sources)
        even_ends, if_even = self._piece([f"{name}.even"], variable, even)
        odd_ends, if_odd = self._piece([f"{name}.otherwise"], variable, odd)
        join = self._task("(n: Int) -> Int", "return n", even_ends + odd_ends)
        return [join], lambda n, state: (if_odd if n % 2 else if_even)(n, state)

    def optional(self, sources, variable, even, odd):
        name = self._node("switch", "(n: Int)", "case even when n % 2 == 0", sources)
        even_ends, if_even = self._piece([f"{name}.even"], variable, even)
        odd_ends, if_odd = self._piece([f"{name}.otherwise"], variable, odd)
        join = self._task("(n: Int, a: Int?, b: Int?) -> Int", "return a != null ? a : b + 1", sources)
        self._use(even_ends, f"{join}.a")
        self._use(odd_ends, f"{join}.b")
        return [join], lambda n, state: if_odd(n, state) + 1 if n % 2 else if_even(n, state)

    def fork(self, sources, variable, *branches):
        names = [variable and variable + suffix for suffix in "ab"]
        pieces = [self._piece(sources, name, branch) for name, branch in zip(names, branches, strict=True)]
        join = self._task("(n: Int, m: Int) -> Int", "return (2 * n + m) % 997", pieces[0][0])
        self._use(pieces[1][0], f"{join}.m")

        def meaning(n, state):
            results, failures = [], []
            for _, branch in pieces:
                try:
                    results.append(branch(n, state))
                except Failure as failure:
                    failures.append(failure)
            if failures:
                raise failures[0]
            return (2 * results[0] + results[1]) % 997

        return [join], meaning

    def map(self, sources, variable, concurrency, body, kind="map"):
        if self._in_body:
            return self.call(sources, variable, (kind, concurrency, body))
        items = self._task("(n: Int) -> List<Int>", "return lists.range(n % 4).map(i, n + i)", sources)
        header = "(n: List<Int>) -> List<Int>"
        loop = self._node(kind, header, f"concurrency {concurrency}", [items])
        ends, each = self._body([f"{loop}.item"], variable if concurrency == 1 else None, body)
        if kind == "filter":
            ends = [self._task("(n: Int) -> Bool", "return n % 2 == 0", ends)]
        self._use(ends, f"{loop}.end")
        weighed = "return lists.range(size(n)).map(i, n[i] * (i + 1)).sum() % 997"

        def meaning(n, state):
            given = {item: each(item, state) for item in range(n, n + n % 4)}
            done = given.values() if kind == "map" else [item for item in given if given[item] % 2 == 0]
            return sum(value * place for place, value in enumerate(done, start=1)) % 997

        return [self._task("(n: List<Int>) -> Int", weighed, [f"{loop}.done"])], meaning

    def filter(self, sources, variable, concurrency, body):
        return self.map(sources, variable, concurrency, body, "filter")

    def repeat(self, sources, variable, times, body):
        if self._in_body:
            return self.call(sources, variable, ("repeat", times, body))
        loop = self._node("while", "(n: Int)", f"condition n % 5 != 0 limit {times - 1}", sources)
        ends, each = self._body([f"{loop}.start"], variable, body)
        self._use(ends, f"{loop}.end")

        def meaning(n, state):
            for _ in range(times - 1):
                n = each(n, state) if n % 5 else n
            return n

        return [f"{loop}.done"], meaning

    def call(self, sources, variable, inner, options=""):
        outer = self._uses, self._in_body
        self._uses, self._in_body = [], False
        ends, meaning = self._piece(["input.n"], variable, inner)
        self._use(ends, "output")
        name = f"P{next(self._numbers)}"
        self._declarations.append(f"pipeline {name}(n: Int) -> Int {{ {' '.join(self._uses)} }}")
        self._uses, self._in_body = outer
        return [self._task("(n: Int) -> Int", f"call {name} {options}", sources)], meaning

    def retry(self, sources, variable, inner):
        ends, once = self.call(sources, variable, inner, "retry 1 backoff 1ms")

        def meaning(n, state):
            try:
                return once(n, state)
            except Failure:
                return once(n, state)

        return ends, meaning

    def rescue(self, sources, variable, inner):
        (attempt,), once = self.call(sources, variable, inner)
        names = self._names(variable)
        culprit = "int(n.step.substring(n.step.lastIndexOf('N') + 1))"
        body = f"return {culprit} + [0, {self._reading(variable)}].sum()"
        handler = self._task("(n: Error) -> Int", body, [f"{attempt}.error"])

        def meaning(n, state):
            try:
                return once(n, state)
            except Failure as failure:
                return failure.args[0] + sum(state[name] for name in names)

        return [attempt, handler], meaning

    def _piece(self, sources, variable, shape):
        return getattr(self, shape[0])(sources, variable, *shape[1:])

    def _body(self, sources, variable, shape):
        self._in_body = True
        piece = self._piece(sources, variable, shape)
        self._in_body = False
        return piece

    def _names(self, variable):
        return [name for name in sorted(self._variables) if variable and name.startswith(variable)]

    def _reading(self, variable):
        return ", ".join(f"state.{name}" for name in self._names(variable))

    def _task(self, header, body, sources):
        return self._node("task", header, body, sources)

    def _node(self, keyword, header, body, sources):
        name = f"N{next(self._numbers)}"
        self._declarations.append(f"{keyword} {name}{header} {{ {body} }}")
        self._use(sources, f"{name}.n")
        return name

    def _use(self, sources, target):
        for source in sources:
            use = f"use {source} -> {target}"
            self._uses.append(f"parallel {{ {use} }}" if self._random.random() < 0.6 else use)
