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
_META = {"_meta": {"runtree_format": FORMAT}}
_CODEC = "best_compression"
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

    def set_up(self, *, must_exist: bool) -> None:
        """Makes what is missing. Several processes may do so at once."""
        prefix = self.target.prefix
        templates = {each["name"]: each["index_template"] for each in self._templates()}
        lasting = self.request("GET", f"/{self.catalog},{self.changes}/_mapping", ignore_unavailable=True)
        for holder in (*templates.values(), *(index["mappings"] for index in lasting.values())):
            self._check_format(holder.get("_meta", {}).get("runtree_format"))
        if must_exist and not (templates or lasting):
            raise StoreError(
                f"there is no store at {self.target}; check the prefix, or make it with `runtree serve`"
            )
        patterns = {self.catalog: self.catalog, self.changes: self.changes, f"{prefix}.runs": self.partitions}
        if missing := patterns.keys() - templates.keys():
            shards = self.target.shards or self.request("GET", "/_cluster/health")["number_of_data_nodes"]
            definitions = {
                self.catalog: self._definition(shards, _CATALOG),
                self.changes: self._definition(1, _fields("time_us", "long")),
                f"{prefix}.runs": self._definition(shards, _PARTITION, analysis=_ANALYSIS, codec=_CODEC),
            }
            for name in missing:
                template = {"index_patterns": [patterns[name]], "priority": 500, "version": FORMAT} | _META
                self.request("PUT", f"/_index_template/{name}", template | {"template": definitions[name]})
        for name in {self.catalog, self.changes} - lasting.keys():
            try:
                self.request("PUT", f"/{name}")
            except ReplyError as error:
                if "resource_already_exists" not in str(error):
                    raise

    def _templates(self) -> list[Body]:
        path = f"/_index_template/{self.target.prefix}.*"
        reply = self.request("GET", path, ignore=404, cluster_manager_timeout="5s")
        if "index_templates" not in reply:
            raise self.stranger()
        return list(reply["index_templates"])

    def _check_format(self, found: object) -> None:
        if not isinstance(found, int):
            raise StoreError(f"{self.target} names another program's indices; give another prefix")
        if found > FORMAT:
            raise StoreError(
                f"{self.target} is from a newer version of runtree (format {found}, and this one reads up "
                f"to {FORMAT}); upgrade runtree"
            )

    def _definition(self, shards: int, fields: Body, **settings: object) -> Body:
        replicas = self.target.replicas
        settings |= {"auto_expand_replicas": "0-1"} if replicas is None else {"number_of_replicas": replicas}
        settings |= {
            "number_of_shards": shards,
            "refresh_interval": "30s",  # a query refreshes what it reads
            "mapping.nested_objects.limit": 1_000_000,
        }
        fields = fields | {"kept": {"type": "object", "enabled": False}}
        mappings = {"dynamic": "strict", "properties": fields} | _META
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
