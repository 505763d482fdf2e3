"""The `earsight` command without its offset check, to show that the schedules notice."""

from earsight.agents import step
from earsight.cli.main import main


def _all_are_fresh(pending, source, records):
    source.advance(pending, records[-1].offset + 1)
    return list(records)


if __name__ == "__main__":
    step._fresh = _all_are_fresh
    main()
