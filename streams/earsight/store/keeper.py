"""Keeps a data directory's server running for exactly as long as some command uses it.

Run as a script, in that directory, with the server's command line. Every command holds a shared lock on
`USERS`. The system drops a lock however its holder ends, so an exclusive lock means that nobody is left.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO

USERS, KEEPER, SERVER, PID = "users.lock", "keeper.lock", "server.lock", "server.pid"
_FAILED_STARTS = 5


def try_lock(file: IO[bytes], mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def stop_stray_server(home: Path, server_lock: IO[bytes]) -> None:
    """One left by a keeper that was killed. A server inherits its lock, so two never write to one append-only file."""
    if not try_lock(server_lock):
        with contextlib.suppress(OSError, ValueError):
            os.kill(int((home / PID).read_text()), signal.SIGTERM)
        fcntl.flock(server_lock, fcntl.LOCK_EX)


def _keep(command: list[str], users: IO[bytes], server_lock: IO[bytes]) -> None:
    stop_stray_server(Path(), server_lock)
    deserted = threading.Thread(target=fcntl.flock, args=(users, fcntl.LOCK_EX), daemon=True)
    deserted.start()
    failures = 0
    while deserted.is_alive() and failures < _FAILED_STARTS:
        server = subprocess.Popen(command, pass_fds=[server_lock.fileno()])
        while deserted.is_alive() and server.poll() is None:
            deserted.join(0.1)
        server.terminate()
        failures = failures + 1 if server.wait() > 0 else 0
        if failures:
            time.sleep(0.1)


if __name__ == "__main__":
    with Path(USERS).open("ab") as users, Path(SERVER).open("ab") as server_lock:
        _keep(sys.argv[1:], users, server_lock)
