"""A store's indices. Their mappings are fixed, and a change to one needs a new `FORMAT`.

PREFIX.runs.DATE  partitions: each trace with its runs and feedback, routed by its id
PREFIX.catalog    which partition a trace is in, tombstones, texts, feedback's ids, heartbeats and tokens
PREFIX.changes    what each recent write changed
"""

import hashlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from runtree.model import ids
from runtree.store.errors import StoreError
from runtree.store.opensearch.cluster import Cluster, Key
from runtree.store.opensearch.connection import Body, ReplyError
from runtree.store.opensearch.target import Target

FORMAT = 1
GRAM = 3
DAY_US = 86_400_000_000

# Old runs and wrong clocks must not make an index for every day that they name.
_DAILY_US = 62 * DAY_US
_MONTHLY_US = 730 * DAY_US


def _fields(names: str, kind: str, **options: object) -> Body:
    return {name: {"type": kind, **options} for name in names.split()}


_FEEDBACK = {
    **_fields("trace_id project feedback_id run_id", "keyword"),
    **_fields("time_us", "long"),
    "scores": {"type": "nested", "properties": _fields("key", "keyword") | _fields("score", "double")},
}
_CATALOG = {
    **_fields("kind partition named_trace_id awaited_span_id holder name", "keyword"),
    **_FEEDBACK,
}
_PARTITION = {
    "kind": {"type": "join", "relations": {"trace": ["run", "feedback"]}, "eager_global_ordinals": False},
    **_fields("span_id name model thread_id thread_key user_id labels", "keyword"),
    **_fields("run_type status writer tags", "keyword", doc_values=False),
    **_fields("is_root has_error", "boolean"),
    **_fields("start_us", "long"),
    **_fields("duration_ms total_tokens cost", "double"),
    **_fields("first_token_ms duration_bin first_token_bin run_count", "double", index=False),
    **_fields("input_tokens output_tokens counted_cost unpriced_calls", "double", index=False),
    "text": {"type": "text", "analyzer": "grams", "norms": False},
    **_FEEDBACK,
}
_ANALYSIS = {
    "tokenizer": {"grams": {"type": "ngram", "min_gram": GRAM, "max_gram": GRAM}},
    "analyzer": {"grams": {"tokenizer": "grams"}},
}


class Indices(Cluster):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.partitions = f"{target.prefix}.runs.*"
        self.catalog = f"{target.prefix}.catalog"
        self.changes = f"{target.prefix}.changes"

    def in_catalog(self, kind: str, name: str) -> Key:
        return Key(self.catalog, f"{kind}:{digest(name)}")

    def partition_for(self, start_us: int) -> str:
        now_us = ids.now_us()
        day = ids.to_datetime(min(max(start_us, now_us - _MONTHLY_US), now_us)).date().isoformat()
        return self.partitions[:-1] + (day if start_us > now_us - _DAILY_US else day[:7])

    def set_up(self) -> None:
        """Several processes may do this at once. The template comes last, and shows that all is there."""
        path = f"/_index_template/{self.target.prefix}.runs"
        try:
            [template] = self.request("GET", path)["index_templates"]
        except ReplyError as error:
            if error.status != 404:
                raise
        except KeyError:
            raise self.stranger() from None
        else:
            return self._check_format(template["index_template"].get("_meta", {}).get("runtree_format"))
        target = self.target
        shards = target.shards or self.request("GET", "/_cluster/health")["number_of_data_nodes"]
        self._create(self.catalog, self._definition(shards, _CATALOG))
        self._create(self.changes, self._definition(1, _fields("time_us", "long")))
        partition = self._definition(shards, _PARTITION, analysis=_ANALYSIS, codec="best_compression")
        partition["mappings"] |= {"_routing": {"required": True}, "_source": {"includes": ["kept"]}}
        template = {"index_patterns": [self.partitions], "priority": 500, "version": FORMAT}
        self.request("PUT", path, template | {"template": partition, "_meta": {"runtree_format": FORMAT}})
        return None

    def _check_format(self, found: object) -> None:
        if not isinstance(found, int):
            raise StoreError(f"{self.target} names another program's indices; give another prefix")
        if found > FORMAT:
            raise StoreError(
                f"{self.target} is from a newer version of runtree (format {found}, and this one reads up "
                f"to {FORMAT}); upgrade runtree"
            )

    def _create(self, name: str, definition: Body) -> None:
        try:
            self.request("PUT", f"/{name}", definition)
        except ReplyError as error:
            if "resource_already_exists" not in str(error):
                raise
            mappings = self.request("GET", f"/{name}/_mapping")[name]["mappings"]
            self._check_format(mappings.get("_meta", {}).get("runtree_format"))

    def _definition(self, shards: int, fields: Body, **settings: object) -> Body:
        replicas = self.target.replicas
        settings |= {"auto_expand_replicas": "0-1"} if replicas is None else {"number_of_replicas": replicas}
        settings |= {
            "number_of_shards": shards,
            "refresh_interval": "30s",  # a query refreshes what it reads
            "mapping.nested_objects.limit": 1_000_000,
        }
        fields = fields | {"kept": {"type": "object", "enabled": False}}
        mappings = {"dynamic": "strict", "properties": fields, "_meta": {"runtree_format": FORMAT}}
        return {"settings": settings, "mappings": mappings}


def period_end_us(partition: str) -> int | None:
    """When its day or month ends."""
    period = partition.rpartition(".")[2]
    with suppress(ValueError):
        if len(period) > len("2027-01"):
            return ids.from_datetime(datetime.fromisoformat(period).replace(tzinfo=UTC)) + DAY_US
        first = datetime.fromisoformat(f"{period}-01").replace(tzinfo=UTC)
        return ids.from_datetime((first + timedelta(days=31)).replace(day=1))
    return None


def digest(text: str) -> str:
    """Stands for a user's text of any length in an id."""
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()
