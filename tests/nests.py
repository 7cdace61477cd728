"""Random well-formed nests of control flow, as `.pipe` source with a plain Python function that means the same.

Every piece takes a number and gives one, or fails. It may touch only the state variables whose names start with the
one it is handed: parallel branches get different ones, and concurrent passes get none. Arrows mix freely with
arguments, `let`, `for` and `if`.
"""

from collections import defaultdict
from contextlib import contextmanager
from itertools import count

from hypothesis import strategies as st

small = st.integers(1, 4)
shapes = st.recursive(
    st.tuples(st.sampled_from(["add", "flaky", "bump", "bump", "twice"]), small),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(["sequence", "switch", "fork", "fork", "optional", "either"]), inner, inner),
        st.tuples(
            st.sampled_from(["map", "filter", "repeat", "each", "each", "sparse", "tolerant", "history"]), small, inner
        ),
        st.tuples(st.sampled_from(["call", "rescue", "rescue", "retry"]), inner),
    ),
    max_leaves=12,
)


class Failure(Exception):
    """Holds the number of the task that failed."""


def items(n):
    return range(n, n + n % 4)


def weighed(values):
    return sum(value * place for place, value in enumerate(values, start=1)) % 997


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
        listed = self._task("(n: Int) -> List<Int>", "return lists.range(n % 4).map(i, n + i)", sources)
        header = "(n: List<Int>) -> List<Int>"
        loop = self._node(kind, header, f"concurrency {concurrency}", [listed])
        ends, each = self._body([f"{loop}.item"], variable if concurrency == 1 else None, body)
        if kind == "filter":
            ends = [self._task("(n: Int) -> Bool", "return n % 2 == 0", ends)]
        self._use(ends, f"{loop}.end")
        weigh = "return lists.range(size(n)).map(i, n[i] * (i + 1)).sum() % 997"

        def meaning(n, state):
            given = {item: each(item, state) for item in items(n)}
            done = given.values() if kind == "map" else [item for item in given if given[item] % 2 == 0]
            return weighed(done)

        return [self._task("(n: List<Int>) -> Int", weigh, [f"{loop}.done"])], meaning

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

    def twice(self, sources, variable, amount):
        start, name = self._one(sources), self._declare("(n: Int, m: Int = 1) -> Int", "return (n + m) % 997")
        self._say(f"use {name}({name}a * 2, m = {start} + {amount})")
        self._say(f"use {name}({start}) as {name}a")
        return [name], lambda n, state: ((n + 1) % 997 * 2 + n + amount) % 997

    def either(self, sources, variable, even, odd):
        start = self._one(sources)
        with self._block(f"if {start} % 2 == 0"):
            even_end, if_even = self._from(start, variable, even)
        with self._block("else"):
            odd_end, if_odd = self._from(start, variable, odd)
        return [self._let(f"{even_end} ?? {odd_end}")], lambda n, state: (if_odd if n % 2 else if_even)(n, state)

    def each(self, sources, variable, style, body):
        start = self._one(sources)
        with self._for(start, variable, style) as (item, variable):
            end, each = self._from(f"{item} + loop.index * {start}", variable, body)

        def meaning(n, state):
            return weighed([each(item + index * n, state) for index, item in enumerate(items(n))])

        return [self._weighed(end)], meaning

    def sparse(self, sources, variable, style, body):
        with self._for(self._one(sources), variable, style) as (item, variable):
            with self._block(f"if {item} % 2 == 0"):
                end, each = self._from(item, variable, body)
            filled = self._let(f"{end} ?? {item}")

        def meaning(n, state):
            given = {item: each(item, state) for item in items(n) if item % 2 == 0}
            return (sum(given.values()) + weighed([given.get(item, item) for item in items(n)])) % 997

        return [self._let(f"({end}.sum() + {self._weighed(filled)}) % 997")], meaning

    def tolerant(self, sources, variable, style, body):
        with self._for(self._one(sources), variable, style) as (item, variable):
            (attempt,), once = self.call([self._let(item)], variable, body)
            errors = self._let(f"{attempt}.error")

        def meaning(n, state):
            total = 0
            for item in items(n):
                try:
                    total += once(item, state)
                except Failure:
                    total += 100
            return total % 997

        return [self._let(f"({attempt}.sum() + size({errors}) * 100) % 997")], meaning

    def history(self, sources, variable, times, body):
        if self._in_body:
            return self.call(sources, variable, ("history", times, body))
        loop = self._node("while", "(n: Int)", f"condition n % 5 != 0 limit {times - 1}", sources)
        ends, each = self._body([f"{loop}.start"], variable, body)
        self._use([end := self._one(ends)], f"{loop}.end")

        def meaning(n, state):
            given = []
            while n % 5 and len(given) < times - 1:
                given.append(n := each(n, state))
            return weighed(given)

        return [self._weighed(end)], meaning

    @contextmanager
    def _for(self, start, variable, style):
        """Gives the loop's variable, and the state variable that its passes may touch."""
        item = f"x{next(self._numbers)}"
        key = self._random.choice(["", f"key {item}", f'key "a/[" + string({item})'])
        before, after = [("", ""), ("", ""), ("parallel", ""), ("parallel", "concurrency 2")][style - 1]
        with self._block(f"{before} for {item} in lists.range({start} % 4).map(i, {start} + i) {key} {after}"):
            yield item, None if before else variable

    @contextmanager
    def _block(self, header):
        outer, self._uses = self._uses, []
        yield
        self._uses = [*outer, f"{header} {{\n{' '.join(self._uses)}\n}}"]

    def _from(self, argument, variable, shape):
        """A piece that starts from an expression and ends at one node."""
        first = self._declare("(n: Int) -> Int", "return n")
        self._say(f"use {first}({argument})")
        ends, meaning = self._piece([first], variable, shape)
        return self._one(ends), meaning

    def _one(self, sources):
        return self._task("(n: Int) -> Int", "return n", sources)

    def _weighed(self, node):
        return self._let(f"lists.range(size({node})).map(i, {node}[i] * (i + 1)).sum() % 997")

    def _let(self, expression):
        name = f"y{next(self._numbers)}"
        self._say(f"let {name} = {expression}")
        return name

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

    def _declare(self, header, body, keyword="task"):
        name = f"N{next(self._numbers)}"
        self._declarations.append(f"{keyword} {name}{header} {{ {body} }}")
        return name

    def _node(self, keyword, header, body, sources):
        name = self._declare(header, body, keyword)
        self._use(sources, f"{name}.n")
        return name

    def _use(self, sources, target):
        for source in sources:
            self._say(f"use {source} -> {target}")

    def _say(self, statement):
        self._uses.append(f"parallel {{ {statement} }}\n" if self._random.random() < 0.6 else f"{statement}\n")
