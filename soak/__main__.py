import argparse
import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import soak
from soak import sandbox
from soak.site import Site
from soak.trial import Trial


def main() -> int:
    parser = argparse.ArgumentParser(
        "scripts/soak", description=soak.__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=1_000_000, help="the least number to make")
    parser.add_argument("--seed", type=int, default=1, help="decides the requests, and the faults' order")
    parser.add_argument("--clients", type=int, default=24, help="how many ask at once")
    parser.add_argument("--minutes", type=float, default=30, help="fail if it takes longer")
    parser.add_argument("--plant", action="store_true", help="plant a loss, a duplicate and leaks")
    options = parser.parse_args()
    try:
        sandbox.enter()
    except (AttributeError, OSError) as error:
        parser.error(f"this needs Linux with user namespaces, for disks that it can fill ({error})")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="runtree-soak-"))
    try:
        with ExitStack() as stack:
            site = Site(folder, stack, seed=options.seed, plants=options.plant, seconds=options.minutes * 60)
            trial = Trial(site, runs=options.runs, seed=options.seed, clients=options.clients)
            trial.run()
        failures = trial.failures
    except (TimeoutError, ChildProcessError) as error:
        print(f"FAILED: {error}")
        failures = [str(error)]
    if failures:
        print(f"The soak failed. Its logs are in {folder}")
        return 1
    shutil.rmtree(folder)
    print("The soak passed.")
    return 0


sys.exit(main())
