"""The same count as one GROUP BY over the file, which is the limit for any engine: `python with_duckdb.py FILE`."""

import sys

import duckdb

QUERY = """
SELECT count(*), sum(artist * plays) FROM (
    SELECT column1 AS artist, count(*) AS plays FROM read_csv(?, delim = '\t', header = false) GROUP BY column0, column1
)
"""
print(*duckdb.execute(QUERY, [sys.argv[1]]).fetchall()[0])
