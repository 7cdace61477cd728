"""The Python step of sweep.pipe: nearest-neighbour regression on a noisy sine wave."""

from math import sin
from random import Random
from statistics import fmean


def score(neighbours: int, fold: int, folds: int) -> float:
    random = Random(0)
    points = [(x := random.uniform(0, 10), sin(x) + random.gauss(0, 0.3)) for _ in range(200)]
    training = [point for index, point in enumerate(points) if index % folds != fold]

    def predict(x: float) -> float:
        nearest = sorted(training, key=lambda point: abs(point[0] - x))[:neighbours]
        return fmean(y for _, y in nearest)

    return fmean((predict(x) - y) ** 2 for x, y in points[fold::folds])
