import sys
import time

from dbos import DBOS

DBOS(config={"name": "steps", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "ERROR"})


@DBOS.step()
def increase(n):
    return n + 1


@DBOS.workflow()
def steps(shape, count):
    total = 0
    for n in range(count):
        total = total + increase(n) if shape != "chain" else increase(total)
    return total


DBOS.launch()
count = int(sys.argv[2])
steps("chain", 1)
began = time.perf_counter()
result = steps(sys.argv[1], count)
print(time.perf_counter() - began)
assert result == (count * (count + 1) // 2 if sys.argv[1] != "chain" else count)
DBOS.destroy()
