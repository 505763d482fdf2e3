"""Plays by listener and artist, in Bytewax: `python with_bytewax.py FILE`. In memory, with no recovery."""

import sys

import bytewax.operators as op
from bytewax.connectors.files import FileSource
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, run_main

flow = Dataflow("plays")
lines = op.input("lines", flow, FileSource(sys.argv[1], batch_size=10_000))
counts: list[tuple[str, int]] = []
op.output("counts", op.count_final("count", lines, lambda line: line.rsplit("\t", 3)[0]), TestingSink(counts))
run_main(flow)
print(len(counts), sum(int(pair.split("\t")[1]) * plays for pair, plays in counts))
