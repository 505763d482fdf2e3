"""The long schedules: `python -m tests.chaos [MODE:SEED:FAULTS ...]`. A failed schedule keeps its directory."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from tests.chaos import faults
from tests.chaos.deployment import Mode
from tests.chaos.schedule import Mismatch, draw, run_schedule

SCHEDULES = "control kafka:1:34 kafka:4:34 kafka:7:34 outages local:2:28 local:5:21 redis:3:27 redis:6:27"


def say(text):
    print(time.strftime("%H:%M:%S"), text, flush=True)


def control(directory):
    """Without the offset check, a schedule must fail."""
    try:
        run_schedule(directory, Mode.KAFKA, 0, [faults.lose_commit_replies], "tests.chaos.unchecked", say)
    except Mismatch as mismatch:
        say(f"Without the offset check the schedule fails, as it must: {mismatch}")
        return Counter()
    raise AssertionError("The schedule passed without the offset check.")


def schedule(directory, name):
    if name == "outages":
        mode, seed, drawn = Mode.KAFKA, 0, faults.LONG_OUTAGES
    else:
        mode, seed, length = name.split(":")
        drawn = draw(Mode(mode), int(seed), int(length))
    compared = run_schedule(directory, Mode(mode), int(seed), drawn, say=lambda fault: say(f"  {name} {fault}"))
    say(f"{name} equals an undisturbed run: {dict(compared)}")
    return compared + Counter(faults=len(drawn))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schedules", nargs="*", default=SCHEDULES.split())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    totals, failed = Counter(), []
    for name in parser.parse_args().schedules:
        directory = Path(tempfile.mkdtemp(prefix="earsight-chaos-"))
        try:
            totals += control(directory) if name == "control" else schedule(directory, name)
            shutil.rmtree(directory)
        except Exception:
            traceback.print_exc()
            say(f"{name} FAILED; see {directory}")
            failed.append(name)
    say(f"Passed: {dict(totals)}. Failed: {', '.join(failed) or 'none'}.")
    sys.exit(bool(failed))


main()
