"""Requests to a cluster, which go on to the next host where one fails, and end in a reply or a StoreError."""

import logging
import os
import ssl
from base64 import b64encode
from typing import Any

import msgspec
import opensearchpy
import urllib3

from runtree.model import wording
from runtree.store.errors import StoreBusyError, StoreError
from runtree.store.opensearch.target import Target

type Body = dict[str, Any]

REPLY_SECONDS = 30

_CONNECT_SECONDS = 2
_RETRY_HOST_SECONDS = 5  # doubled with each failure, three times at most
_CONNECTIONS = 32
_OVERLOADED = 429

_log = logging.getLogger("runtree")


class ReplyError(StoreError):
    """The cluster answered, and did not do all that was asked."""

    def __init__(self, message: str, status: int = 503) -> None:
        super().__init__(message)
        self.status = status


class _QuietConnection(opensearchpy.Urllib3HttpConnection):
    """The library would log users' runs, and a traceback for each failure, in the traced program."""

    def log_request_success(self, *arguments: Any, **options: Any) -> None:
        pass

    def log_request_fail(self, *arguments: Any, **options: Any) -> None:
        pass


def _is_about_others(record: logging.LogRecord) -> bool:
    """The library's pool also logs each failure of a host, on a logger that the program may use too."""
    return not any(isinstance(argument, _QuietConnection) for argument in record.args or ())


logging.getLogger("opensearch").addFilter(_is_about_others)


class _Json(opensearchpy.JSONSerializer):
    def dumps(self, data: Any) -> Any:
        return data if isinstance(data, bytes) else msgspec.json.encode(data)

    def loads(self, s: str) -> Any:
        return msgspec.json.decode(s)


class Connection:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._down: set[str] = set()
        self._transport, self._process = self._connect(), os.getpid()

    def _connect(self) -> opensearchpy.Transport:
        target = self.target
        login = (
            {"authorization": f"Basic {b64encode(target.login.encode()).decode()}"} if target.login else {}
        )
        return opensearchpy.Transport(
            [{"host": host, "port": port} for host, port in target.hosts],
            connection_class=_QuietConnection,
            serializer=_Json(),
            headers=login,
            use_ssl=target.tls is not None,
            ssl_context=target.tls,
            pool_maxsize=_CONNECTIONS,
            max_retries=len(target.hosts),  # one more try than hosts, for a kept connection that has closed
            retry_on_timeout=len(target.hosts) > 1,
            retry_on_status=(502, 504),
            dead_timeout=_RETRY_HOST_SECONDS,
            timeout_cutoff=3,
        )

    def request(
        self,
        method: str,
        path: str,
        body: Body | bytes | None = None,
        seconds: int = 0,
        ignore: int = 0,
        **options: object,
    ) -> Body:
        """It may be carried out twice. The status to `ignore` is no failure."""
        if self._process != os.getpid():  # a forked child must not read its parent's replies
            self._transport, self._process = self._connect(), os.getpid()
        params = {name: str(value).lower() for name, value in options.items()}
        timeout: Any = urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds or REPLY_SECONDS)
        try:
            reply = self._transport.perform_request(method, path, params, body, timeout, (ignore,))
        except opensearchpy.ConnectionTimeout:
            raise StoreError(f"{self.target} did not answer in time; see to the cluster's health") from None
        except opensearchpy.ConnectionError as error:
            raise StoreError(f"{self.target} {self._unreachable(error.info)}") from None
        except opensearchpy.TransportError as error:
            cause = error.info.get("error") if isinstance(error.info, dict) else None
            raise self.failure(int(error.status_code), cause) from None
        except opensearchpy.SerializationError, msgspec.DecodeError:
            reply = None
        if not isinstance(reply, dict):
            raise self.stranger()
        if len(self.target.hosts) > 1:
            self._note_hosts()
        return reply

    def _note_hosts(self) -> None:
        """Once for each outage of a host. Where none answers, the error says so instead."""
        pool: Any = self._transport.connection_pool
        known, self._down = self._down, {connection.host for connection in list(pool.dead_count)}
        for host in self._down - known:
            _log.warning("OpenSearch at %s does not answer, so its requests go to the other hosts", host)

    def stranger(self) -> StoreError:
        return StoreError(f"{self.target} does not answer as OpenSearch does; check the host and the port")

    def failure(self, status: int, cause: object) -> StoreError:
        """For a failed request, or a failed item of one."""
        if status == 401:
            remedy = "check them" if self.target.login else "put USER:PASSWORD@ before the host"
            return StoreError(f"{self.target} needs a right user and password; {remedy} in the address")
        if status == 403 and "block" not in str(cause):
            return StoreError(
                f"{self.target} refuses this user; let it monitor the cluster, run bulk requests, and "
                f"manage index templates and the indices {self.target.prefix}.*"
            )
        if status == _OVERLOADED:
            return StoreBusyError(f"{self.target} cannot take more work now: {_reason(cause)}; try again")
        if isinstance(cause, dict):
            return ReplyError(f"{self.target} failed: {_reason(cause)}", status)
        remedy = "see that the cluster is up" if status >= 500 else "check the host, the port and http(s)"
        return StoreError(f"{self.target} answered with HTTP status {status}; {remedy}")

    def _unreachable(self, error: object) -> str:
        cause = error
        while isinstance(cause, BaseException) and (inner := cause.__cause__ or cause.__context__):
            if isinstance(cause, OSError):
                break
            cause = inner
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"has a certificate that is not trusted ({cause.verify_message.rstrip('.')}); use a host "
                "that it names, and give its authority's file as ?ca=PATH"
            )
        if isinstance(cause, ssl.SSLError):
            return (
                f"made no TLS connection ({cause.reason}); for a cluster without TLS, use opensearch+http://"
            )
        said = wording.shorten(getattr(cause, "strerror", None) or str(cause), 200)
        remedy = "" if self.target.tls else ", and whether it needs opensearch+https://"
        return f"cannot be reached ({said}); check that it is running, its host and port{remedy}"

    def close(self) -> None:
        self._transport.close()


def _reason(cause: object) -> str:
    if not isinstance(cause, dict):
        return "no reason was given"
    root = (cause.get("root_cause") or [cause.get("caused_by") or cause])[0]
    return wording.shorten(" ".join(f"{root.get('type')}: {root.get('reason') or ''}".split()), 300)
