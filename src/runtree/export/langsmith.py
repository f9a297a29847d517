"""Posts runs and feedback to LangSmith, in the way that the server's /info asks for."""

import os
import time
from compression import zstd
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

from runtree.export.http import Http
from runtree.export.sender import Hints, Reply, Sender
from runtree.wire import langsmith as wire

# How long feedback waits for a run that LangSmith has not stored yet. Runs queue up behind it.
FEEDBACK_PATIENCE = timedelta(seconds=15)
# Spooled feedback is older than that, and may be just ahead of its run. Exit waits longer than this.
CATCH_UP_SECONDS = 1.5

_ZSTD_LEVEL = 1  # faster levels skip entropy coding, and send half as many bytes again
_NOT_FOUND, _SPLIT, _UNUSABLE, _TOO_EARLY = 404, 413, 400, 425
_JSON = {"Content-Type": "application/json"}


class Account(NamedTuple):
    endpoint: str
    api_key: str = ""
    workspace_id: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    ca_path: str = ""
    compresses: bool = True

    @property
    def workspace(self) -> tuple[str, str, str]:
        """Runs can share a trace only if they agree on this."""
        return self.address, self.api_key, self.workspace_id

    @property
    def address(self) -> str:
        """The same for each spelling of one server's endpoint."""
        return self.endpoint.removesuffix("/v1").removesuffix("/api").lower()

    def __repr__(self) -> str:
        return "<a LangSmith account>"  # the key must stay out of logs and error reports


class _Ingest(msgspec.Struct):
    use_multipart_endpoint: bool | None = None
    size_limit: int | None = None
    size_limit_bytes: int | None = None


class _Flags(msgspec.Struct):
    zstd_compression_enabled: bool | None = None
    ch_query_enabled: bool | None = None


class _Info(msgspec.Struct):
    batch_ingest_config: _Ingest | None = None
    instance_flags: _Flags | None = None


class _Project(msgspec.Struct):
    id: str


_read_info = msgspec.json.Decoder(_Info).decode
_read_projects = msgspec.json.Decoder(list[_Project]).decode


class LangSmithSender(Sender[Http]):
    hints = Hints(
        "LangSmith",
        "LANGSMITH_ENDPOINT, or the tracer's endpoint=",
        "LANGSMITH_API_KEY or the tracer's api_key=, and that LANGSMITH_ENDPOINT is the key's region",
    )
    retried_statuses = frozenset({408, _TOO_EARLY, 429, *range(500, 600)})
    batch_items = 100

    def __init__(self, account: Account) -> None:
        self._account = account
        self._headers = {"User-Agent": "runtree", "Accept": "application/json", **dict(account.headers)}
        credentials = {"x-api-key": account.api_key, "X-Tenant-Id": account.workspace_id}
        self._headers |= {name: value for name, value in credentials.items() if value}
        self.identity = ("langsmith-1", account.endpoint, *map(": ".join, sorted(self._headers.items())))
        self._has_info = self._compresses = self._needs_project = False
        self._has_multipart = True
        self._project_ids: dict[str, str] = {}
        self._first_miss: float | None = None  # of feedback's run, since the last outage

    def connect(self) -> Http:
        endpoint, path = self._account.endpoint, self._account.ca_path or None
        return (
            Http(endpoint, ca_cert_dir=path)
            if path and os.path.isdir(path)
            else Http(endpoint, ca_certs=path)
        )

    def send(self, http: Http, items: list[bytes]) -> Reply:
        if not self._has_info and (reply := self._follow_info(http)).status == 0:
            return reply
        has_feedback = any(map(wire.is_feedback, items))
        if len(items) > 1 and (
            has_feedback or len(items) > self.batch_items or sum(map(len, items)) > self.batch_bytes
        ):
            return Reply(_SPLIT)  # feedback travels alone, and a batch may be older than the server's limits
        return self._send_feedback(http, items[0]) if has_feedback else self._send_runs(http, items)

    def shrink(self, item: bytes, most_bytes: int) -> bytes:
        return wire.shrink(item, most_bytes)

    def _follow_info(self, http: Http) -> Reply:
        """A server that does not say what it takes gets plain multipart."""
        reply, info = self._request(http, "/info"), _Info()
        with suppress(msgspec.MsgspecError):
            info = _read_info(reply.body)
        ingest, flags = info.batch_ingest_config or _Ingest(), info.instance_flags or _Flags()
        if ingest.use_multipart_endpoint is False:
            self._has_multipart = False
        self.batch_items = max(1, ingest.size_limit or self.batch_items)
        self.batch_bytes = min(ingest.size_limit_bytes or Sender.batch_bytes, Sender.batch_bytes)
        self._compresses = self._account.compresses and bool(flags.zstd_compression_enabled)
        self._needs_project = flags.ch_query_enabled is False
        self._has_info = reply.status != 0 and reply.status not in self.retried_statuses
        return reply

    def _send_runs(self, http: Http, items: list[bytes]) -> Reply:
        if self._has_multipart:
            body, headers = wire.multipart_body(items), {"Content-Type": wire.MULTIPART_TYPE}
            if self._compresses:
                body, headers["Content-Encoding"] = zstd.compress(body, _ZSTD_LEVEL), "zstd"
            reply = self._request(http, "/runs/multipart", body, headers)
            if reply.status != _NOT_FOUND:
                return reply
        reply = self._request(http, "/runs/batch", wire.batch_body(items), _JSON)
        self._has_multipart = reply.status == _NOT_FOUND  # where both are missing, a proxy may be at fault
        return reply

    def _send_feedback(self, http: Http, item: bytes) -> Reply:
        fields = wire.read_item(item)[1]
        sending, reply = fields.pop("sending"), None
        if sending["is_project_certain"] or self._needs_project:
            reply = self._look_up(http, sending["project"])
            fields["session_id"] = self._project_ids.get(sending["project"])
        reply = reply or self._request(http, "/feedback", msgspec.json.encode(fields), _JSON)
        if reply.status != _NOT_FOUND:
            return reply
        age = abs(datetime.now(UTC) - datetime.fromisoformat(fields["created_at"]))
        reason = f"feedback names the run {fields['run_id']}, which was not found in its project"
        if not sending["expects_run"]:
            return Reply(_UNUSABLE, f"{reason}; sampling may have left it out".encode())
        now = time.monotonic()
        first_miss = self._first_miss = self._first_miss or now
        may_arrive = age < FEEDBACK_PATIENCE or now - first_miss < CATCH_UP_SECONDS
        return Reply(_TOO_EARLY if may_arrive else _UNUSABLE, reason.encode())

    def _look_up(self, http: Http, project: str) -> Reply | None:
        """Learn a project's id, or return the reply that stands in the way."""
        if project not in self._project_ids:
            reply = self._request(http, f"/sessions?{urlencode({'name': project, 'limit': 1})}")
            if reply.status != 200:
                return reply
            try:
                self._project_ids[project] = _read_projects(reply.body)[0].id
            except msgspec.MsgspecError, IndexError:
                return Reply(_NOT_FOUND)
        return None

    def _request(
        self, http: Http, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
    ) -> Reply:
        method = "GET" if body is None else "POST"
        reply = http.request(method, self._account.endpoint + path, self._headers | (headers or {}), body)
        if reply.status == 0 or reply.status in self.retried_statuses:
            self._first_miss = None
        return reply
