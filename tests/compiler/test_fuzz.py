"""Damage to the samples is explained, or leaves something that builds, validates and can be planned."""

import json
from random import Random

import pytest

from driving import ROOT
from mutating import damaged_graph, damaged_source, extended_source, try_graph, try_source
from pipec_model.graph.document import graph_bytes


@pytest.fixture(scope="module")
def samples():
    def beside(source):
        found = (each for each in source.parent.rglob("*") if each.suffix in (".pipe", ".j2", ".sh", ".html"))
        return {each.relative_to(source.parent): each.read_bytes() for each in found}

    return [(each.read_text(encoding="utf-8"), beside(each)) for each in sorted(ROOT.glob("samples/**/*.pipe"))]


def test_damaged_sources(samples):
    random, texts = Random(0), [text for text, _ in samples]
    built = [bool(try_source(damaged_source(text, texts, random), files)) for text, files in samples * 12]
    assert any(built) and not all(built)


def test_extended_sources(samples):
    random = Random(0)
    built = [bool(try_source(extended_source(text, random), files)) for text, files in samples * 4]
    assert any(built) and not all(built)


def test_damaged_graphs(samples):
    random = Random(0)
    graphs = [json.loads(graph_bytes(graph)) for sample in samples for graph in try_source(*sample)]
    valid = [bool(try_graph(damaged_graph(graph, graphs, random))) for graph in graphs * 12]
    assert any(valid) and not all(valid)
