"""One soak: a warm-up, rounds of faults, a calm stretch in which leaks show, and a rest."""

import random
import statistics
import time
from contextlib import suppress

from soak.audit import audit
from soak.clients import Clients
from soak.faults import FAULTS
from soak.gauges import holdings, megabytes
from soak.site import APP_PORT, WORKERS, Site

RUNS_PER_ROUND = 200_000
MOST_NEW_OBJECTS = 60_000  # masking remembers up to about 45,000, of strings and tags that it has seen
MOST_GROWTH_MB = 24  # a worker's queues, or SQLite's cache, may still be filling
MOST_SERVER_THREADS = 32  # its pools start them as they are needed

_WARM_SHARE, _CALM_SHARE = 0.1, 0.4
_SAMPLES = 40


class Trial:
    def __init__(self, site: Site, *, runs: int, seed: int, clients: int) -> None:
        self.failures: list[str] = []
        self._site, self._runs, self._chance = site, runs, random.Random(seed)
        self._clients = Clients(APP_PORT, seed, clients)
        self._began = time.monotonic()
        self._restarts = 0

    def run(self) -> None:
        site = self._site
        fresh = holdings(site.veteran)
        idle = site.vitals(site.veteran)
        with self._clients.asking():
            site.until_runs(self._runs * _WARM_SHARE)
        warm = self._rested_vitals(idle["tasks"])
        with self._clients.asking():
            self._break_things()
        self._drain()
        with self._clients.asking():
            self._watch_memory()
        self._drain()
        last = self._rested_vitals(idle["tasks"])
        self._check(
            last["objects"] - warm["objects"] <= MOST_NEW_OBJECTS,
            f"objects in the veteran worker: {warm['objects']:,} when warm, {last['objects']:,} at the end",
        )
        self._check(last["tasks"] == idle["tasks"], f"tasks left over: {last['tasks'] - idle['tasks']}")
        self._check_leftovers(fresh)
        site.stop()
        self._check_accounts()

    def _break_things(self) -> None:
        site, rounds = self._site, max(1, self._runs // RUNS_PER_ROUND)
        faults = [fault for _ in range(rounds) for fault in self._chance.sample(FAULTS, len(FAULTS))]
        shares = sorted(self._chance.uniform(_WARM_SHARE, 0.95 - _CALM_SHARE) for _ in faults)
        for fault, share in zip(faults, shares, strict=True):
            site.until_runs(self._runs * share)
            self._say(fault.__name__.replace("_", " "))
            fault(site, self._clients, self._runs // rounds // 50)
            self._restarts += 1

    def _drain(self) -> None:
        """With no flush, as a server makes none."""
        self._say("catching up")
        self._site.until("the spool to be sent", lambda: not any(self._site.spool.path.iterdir()), 300)

    def _watch_memory(self) -> None:
        """The second quarter of the calm stretch against the last."""
        site = self._site
        self._say("calm")
        first = site.runs()
        stretch = max(self._runs - first, self._runs * _CALM_SHARE)
        samples = []
        for sample in range(_SAMPLES):
            site.until_runs(first + stretch * (sample + 1) / _SAMPLES)
            samples.append((megabytes(site.veteran), megabytes(site.server)))
        for name, sizes in zip(["veteran worker", "server"], zip(*samples, strict=True), strict=True):
            early = statistics.median(sizes[_SAMPLES // 4 : _SAMPLES // 2])
            late = statistics.median(sizes[-_SAMPLES // 4 :])
            self._check(
                late - early <= MOST_GROWTH_MB, f"memory of the {name}: {early:.0f} MB, then {late:.0f} MB"
            )

    def _rested_vitals(self, idle_tasks: int) -> dict[str, int]:
        """Work whose client has left may go on for a moment."""
        site = self._site
        with suppress(TimeoutError):
            site.until("tasks to end", lambda: site.vitals(site.veteran)["tasks"] == idle_tasks, 20)
        return site.vitals(site.veteran)

    def _check_leftovers(self, fresh: tuple[int, ...]) -> None:
        site = self._site
        workers = site.workers()
        for worker in workers:
            site.vitals(worker)  # the first flush after a drop returns False
        self._check(all(site.vitals(worker)["is_flushed"] for worker in workers), "flush returns True")
        with suppress(TimeoutError):
            site.until("threads to end", lambda: all(holdings(worker) == fresh for worker in workers), 20)
        for worker in workers:
            self._check(holdings(worker) == fresh, f"a worker began with {fresh}, and has {holdings(worker)}")
        with suppress(TimeoutError):
            site.until("sockets to close", lambda: holdings(site.server).sockets <= 3, 5)
        held = holdings(site.server)  # the listener, and the pair that wakes its loop
        self._check(held.sockets <= 3 and held.threads <= MOST_SERVER_THREADS, f"the server has {held}")

    def _check_accounts(self) -> None:
        site, outcomes = self._site, self._clients.outcomes
        spooled, started = list(site.spool.path.iterdir()), len(list(site.folder.glob("*.ready")))
        self._check(not spooled, f"files left in the spool: {len(spooled)}")
        self._check(
            started == WORKERS + self._restarts, f"workers: {started}, with {self._restarts} restarts"
        )
        self._check("Traceback" not in site.log("server"), "the server logged no traceback")
        self._check(
            outcomes["whole"] > 0 and not (outcomes["wrong"] or outcomes["hung"]),
            "answers: " + ", ".join(f"{count:,} {name}" for name, count in outcomes.most_common()),
        )
        found = audit(site.folder, site.db)
        self._check(
            not found.faults,
            f"runs: {found.made:,} made, {found.made - found.lost:,} stored, {found.lost:,} lost, "
            f"{found.counted:,} counted as dropped",
        )
        for fault, cases in found.faults.items():
            self._check(False, f"{fault}: {len(cases):,}, such as {cases[:3]}")

    def _check(self, holds: bool, finding: str) -> None:
        if not holds:
            self.failures.append(finding)
        self._say(f"{'ok' if holds else 'FAILED'}: {finding}")

    def _say(self, text: str) -> None:
        print(f"{time.monotonic() - self._began:5.0f} s {self._site.runs():>9,} runs  {text}", flush=True)
