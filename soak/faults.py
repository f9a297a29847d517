"""The ways to break the site. Each lasts until it has had its effect, and for `runs` more runs."""

from soak.clients import Clients
from soak.site import Site


def restart_a_worker(site: Site, clients: Clients, runs: int) -> None:
    site.restart_worker()


def kill_the_server(site: Site, clients: Clients, runs: int) -> None:
    """A worker leaves meanwhile, so the others have to send what it spooled."""
    site.kill_server()
    site.until_runs(site.runs() + runs)
    site.restart_worker()
    site.start_server()


def fill_both_disks(site: Site, clients: Clients, runs: int) -> None:
    """The store's, with a kill while it is full, and then the spool's, until runs have to be dropped."""
    refusals = site.log("server").count("disk is full")
    site.store.fill()
    site.until("the store to be full", lambda: site.log("server").count("disk is full") > refusals)
    site.kill_server()
    site.start_server()
    site.spool.fill()
    site.until_runs(site.runs() + runs)
    clients.large_documents = [200_000] * 24  # in each step, which is more than the workers may hold
    site.until("the large requests", lambda: not clients.large_documents)
    site.restart_worker()
    site.spool.free()
    site.store.free()
    if site.server.poll() is not None:
        site.start_server()


FAULTS = (restart_a_worker, kill_the_server, fill_both_disks)
