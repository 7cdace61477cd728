import sys
import time

from dask.threaded import get


def increase(n):
    return n + 1


count = int(sys.argv[2])
if sys.argv[1] != "chain":
    graph = {f"t{n}": (increase, n) for n in range(count)}
    graph["result"], expected = (sum, list(graph)), count * (count + 1) // 2
else:
    graph = {f"t{n}": (increase, f"t{n - 1}" if n else 0) for n in range(count)}
    graph["result"], expected = f"t{count - 1}", count
get({"warm": (increase, 0)}, "warm")
began = time.perf_counter()
result = get(graph, "result")
print(time.perf_counter() - began)
assert result == expected
