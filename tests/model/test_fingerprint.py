"""What a graph's fingerprint leaves out."""

import json

import msgspec

from pipec_model.graph.fingerprint import fingerprint
from pipec_model.graph.nodes import Graph

PORTS = {"z": {"type": "Int"}, "a": {"type": "Int"}}
NODE = {"id": "n", "type": "stage", "stage": "S", "inputs": PORTS, "result": PORTS, "set": {"z": "1", "a": "2"}}
GRAPH = {"format": "pipec.graph/1", "name": "G", "inputs": PORTS, "types": {"Z": PORTS, "A": PORTS}, "nodes": [NODE]}


def of(data, sort_keys=False):
    return fingerprint(msgspec.json.decode(json.dumps(data, sort_keys=sort_keys), type=Graph))


def test_the_order_of_fields_and_ports_means_nothing_nor_do_notes():
    noted = GRAPH | {"$schema": "graph.schema.json", "meta": {"by": "a script"}, "nodes": [NODE | {"meta": 1}]}
    assert of(GRAPH) == of(noted, sort_keys=True)


def test_the_order_inside_a_value_does():
    value = {"z": 1, "a": 2}
    for change in (
        {"inputs": {"m": {"type": "Json", "default": value}}},
        {"state": {"m": {"type": "Json", "initial": value}}},
        {"nodes": [NODE | {"arguments": {"const": {"m": value}}}]},
    ):
        assert of(GRAPH | change) != of(GRAPH | change, sort_keys=True)
