"""Posts entries to a runtree server."""

from compression import zstd

import msgspec

from runtree.export.http import Http, check_endpoint
from runtree.export.sender import Hints, Reply
from runtree.export.store_sender import StoreSender, reply_to
from runtree.store.address import Address
from runtree.store.results import Refusal
from runtree.wire import records


class _Outcome(msgspec.Struct):
    refused: list[Refusal]


_read_outcome = msgspec.json.Decoder(_Outcome).decode


class ServerSender(StoreSender[Http]):
    retried_statuses = frozenset({408, 429, *range(500, 600)})

    def __init__(self, address: Address, token: str) -> None:
        if not (isinstance(token, str) and token.isascii() and token.isprintable()):
            raise ValueError(
                "the token holds what no header can; copy it again, into token= or RUNTREE_TOKEN"
            )
        self._url = check_endpoint("db", address.text) + "/api/entries"
        self._headers = {"Content-Type": records.CONTENT_TYPE, "Content-Encoding": "zstd"}
        self._headers |= {"x-api-key": token} if token else {}
        self.identity, self.login = (self.item_format, str(address), token), address.text
        self.hints = Hints(
            f"the runtree server at {address}", "RUNTREE_DB, or db=", "RUNTREE_TOKEN, or token="
        )

    def connect(self) -> Http:
        return Http(self._url)

    def send(self, connection: Http, items: list[bytes]) -> Reply:
        reply = connection.request("POST", self._url, self._headers, zstd.compress(records.body_of(items), 1))
        if not 200 <= reply.status < 300:
            return reply
        try:
            return reply_to(_read_outcome(reply.body).refused, items)
        except msgspec.MsgspecError:  # something else answers there, such as a login page
            return Reply(404)
