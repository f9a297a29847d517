"""Small traces written by hand, and the parts of the page that shows one."""

import uuid

from playwright.sync_api import expect

from runtree.model.entries import RunEntry
from tests.viewer.pages import root_run, write


class Trace:
    """Its runs follow one another by a millisecond, and are found by name."""

    def __init__(self, project, **fields):
        self.root = root_run("agent", project, **fields)
        self.root.start_us -= 1_000_000
        self.id, self.runs = self.root.trace_id, [self.root]

    def add(self, name, run_type="chain", parent=None, **fields):
        run_id, start_us = uuid.uuid4(), self.runs[-1].start_us + 1000
        usual = {"start_us": start_us, "end_us": start_us + 500, "project": self.root.project}
        usual |= {"name": name, "run_type": run_type, "parent_span_id": (parent or self.root).span_id}
        self.runs.append(RunEntry(self.id, run_id.hex[16:], str(run_id), **usual | fields))
        return self.runs[-1]

    def open(self, page, server, run=None):
        write(server, self.runs)
        page.goto(f"{server.url}/traces/{self.id}" + (f"?run={run.span_id}" if run else ""))
        expect(section(page, "Input")).to_be_visible()


def said(role, content="", **fields):
    return {"role": role, "content": content, **fields}


def names(page):
    return page.get_by_role("treeitem").locator(".row-name")


def row(page, name):
    return page.get_by_role("treeitem").filter(has=page.get_by_text(name, exact=True))


def selected(page):
    return page.get_by_role("treeitem", selected=True).locator(".row-name")


def panel(page):
    return page.get_by_role("region", name="Selected run")


def section(page, title):
    return page.get_by_role("region", name=title, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
