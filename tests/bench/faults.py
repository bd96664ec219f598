"""Drive turns through real processes while breaking them, and count what must never happen.

The seed fixes the order of the faults and each job's choices. Where a fault falls within a turn is left to timing.
"""

import argparse
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench.fault_injector import Injector
from tests.bench.fault_model import JobModel
from tests.bench.fault_tally import Tally
from tests.bench.fault_user import User
from tests.support.deployment import Deployment

USERS = 16
# The grace time is shorter than most turns, so that SIGTERM ends some and lets others finish.
_SETTINGS = {"CHAT_USER_MAX_RUNNING_TURNS": 2 * USERS, "SEIZU_SHUTDOWN_GRACE_SECONDS": 1}
# All of its users share one token.
_SETTINGS |= {"API_TOKEN_REQUESTS_PER_MINUTE": 0, "API_USER_REQUESTS_PER_MINUTE": 0}


def run(folder, mode, turns, seed):
    model, tally = JobModel(seed), Tally()
    with Deployment(folder, cluster=mode == "cluster", model=model, probes=True, **_SETTINGS) as seizu:
        injector = Injector(seizu.start(workers=2), tally, seed)
        person, over = seizu.person(), threading.Event()
        with ThreadPoolExecutor(USERS) as threads:
            users = [threads.submit(User(person, model, injector, tally, seed).work, over.is_set) for _ in range(USERS)]
            try:
                injector.run(min(20, turns // 10), is_enough=lambda: len(tally.turns) >= turns)
            except AssertionError as error:
                tally.note("stuck turns", f"the run made no progress: {error}")
            finally:
                over.set()
        for user in users:
            user.result()
        _count_what_is_left(seizu, model, injector, tally)
    return tally


def _count_what_is_left(seizu, model, injector, tally):
    tally.note("turns run twice", *model.asked_twice)
    tally.note("tool effects repeated", *model.repeated_effects())
    tally.note("histories refused by the model server", *model.refusals)
    reported = str(tally.found["stuck turns"])
    tally.note("stuck turns", *(turn_id for turn_id in injector.still_running() if turn_id not in reported))
    tally.checked["tool effects"] = sum(key.endswith("-act") for key in model.probed)
    tally.checked["model requests"] = len(model.requests)
    for process in filter(None, [seizu.web, seizu.beat, *seizu.workers]):
        if process.poll() is not None:
            tally.note("unexpected answers", f"{process.args[1]} exited by itself")
    for log in seizu.folder.glob("*.log"):
        tally.note("tracebacks in the logs", *[log.name] * log.read_text().count("Traceback"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["cluster", "embedded"], required=True)
    parser.add_argument("--turns", type=int, default=200, help="at least this many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which to keep the logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="seizu-faults-") as temporary:
        if options.keep:
            options.keep.mkdir(parents=True)
        tally = run((options.keep or Path(temporary)).absolute(), options.mode, options.turns, options.seed)
    print(tally.report())
    return 0 if tally.is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
