"""Stats as Prometheus metrics.

`memcached_*` names and labels are those of prometheus/memcached_exporter, so that its dashboards
work. No label comes from a client, which keeps every label set bounded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from prometheus_client import Metric, generate_latest
from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from memglass.reports.stats import flash_latencies

Fields = Mapping[str, str]
Stats = Callable[[str], Fields]
Labels = dict[str, str]
# The metric and its help text, by the name of the stat.
Table = dict[str, tuple[str, str]]

GENERAL: Table = {
    "uptime": ("memcached_uptime_seconds", "Time since the server started."),
    "time": ("memcached_time_seconds", "The server's Unix time."),
    "rusage_user": ("memcached_process_user_cpu_seconds_total", "CPU time in user mode."),
    "rusage_system": ("memcached_process_system_cpu_seconds_total", "CPU time in the kernel."),
    "bytes_read": ("memcached_read_bytes_total", "Bytes received from clients."),
    "bytes_written": ("memcached_written_bytes_total", "Bytes sent to clients."),
    "curr_connections": ("memcached_current_connections", "Open connections."),
    "max_connections": ("memcached_max_connections", "The connection limit (-c)."),
    "total_connections": ("memcached_connections_total", "Connections admitted."),
    "rejected_connections": ("memcached_connections_rejected_total", "Connections refused."),
    "conn_yields": ("memcached_connections_yielded_total", "Turns cut short by -R."),
    "listen_disabled_num": ("memcached_connections_listener_disabled_total", "Accept pauses."),
    "accepting_conns": ("memcached_accepting_connections", "1 while new clients can connect."),
    "bytes": ("memcached_current_bytes", "Memory that items take."),
    "limit_maxbytes": ("memcached_limit_bytes", "The memory limit (-m)."),
    "curr_items": ("memcached_current_items", "Items in the cache."),
    "total_items": ("memcached_items_total", "Items stored."),
    "evictions": ("memcached_items_evicted_total", "Live items removed to make room."),
    "reclaimed": ("memcached_items_reclaimed_total", "Expired items whose memory was freed."),
    "store_too_large": ("memcached_item_too_large_total", "Writes over the size limit (-I)."),
    "store_no_memory": ("memcached_item_no_memory_total", "Writes refused for lack of memory."),
    "total_malloced": ("memcached_malloced_bytes", "Memory in slab pages."),
    "fill_seconds": ("memglass_fill_seconds_total", "Time from misses to their fills, summed."),
    "audit_lag": ("memglass_audit_lag_events", "Events queued for plugins and the audit log."),
    "audit_missed": ("memglass_audit_missed_events_total", "Events that they lost."),
    "audit_waits": ("memglass_audit_waits_total", "Times that events began to wait on disk."),
    "audit_spilled_bytes": ("memglass_audit_spilled_bytes", "Events on disk, in bytes."),
    "compressed_items": ("memglass_compressed_items", "Items that are stored compressed."),
    "compression_saved_bytes": ("memglass_compression_saved_bytes", "Memory that this saves."),
    "compression_attempts": ("memglass_compression_attempts_total", "Values that were tried."),
    "compression_seconds": ("memglass_compression_seconds_total", "Time spent compressing."),
    "decompressions": ("memglass_decompressions_total", "Reads of compressed values."),
    "dictionaries": ("memglass_dictionaries", "Compression dictionaries."),
    "dictionary_bytes": ("memglass_dictionary_bytes", "Memory that they take."),
    "dictionary_trainings": ("memglass_dictionary_trainings_total", "Dictionaries trained."),
    "history_bytes": ("memglass_history_bytes", "Memory that the history takes."),
    "buffer_bytes": ("memglass_buffer_bytes", "Connection buffers in use."),
    "buffer_limit_bytes": ("memglass_buffer_limit_bytes", "The budget for connection buffers."),
    "stalled_uploads": ("memglass_stalled_uploads_total", "Clients closed in mid-upload."),
    "stalled_readers": ("memglass_stalled_readers_total", "Clients closed for not reading."),
    "long_lines": ("memglass_long_lines_total", "Clients closed for an endless line."),
}

FLASH: Table = {
    f"extstore_{stat}": (f"memcached_extstore_{name}", help_text)
    for stat, name, help_text in [
        ("limit_maxbytes", "bytes_limit", "The room on flash."),
        ("bytes_used", "bytes_used", "What live items take on flash."),
        ("bytes_fragmented", "bytes_fragmented", "What dead items still take there."),
        ("bytes_read", "bytes_read_total", "Bytes read from flash for requests."),
        ("bytes_written", "bytes_written_total", "Bytes written to flash."),
        ("bytes_evicted", "bytes_evicted_total", "Bytes evicted from a full flash."),
        ("objects_used", "objects_used", "Items on flash."),
        ("objects_read", "objects_read_total", "Values read from flash for requests."),
        ("objects_written", "objects_written_total", "Values written to flash."),
        ("objects_evicted", "objects_evicted_total", "Items evicted from a full flash."),
        ("pages_free", "pages_free", "Regions that are free."),
        ("pages_used", "pages_used", "Regions in use."),
        ("page_allocs", "pages_allocated_total", "Regions opened."),
        ("page_evictions", "pages_evicted_total", "Regions freed by evicting."),
        ("page_reclaims", "pages_reclaimed_total", "Regions freed without loss."),
        ("compact_rescues", "compact_rescued_total", "Values written again to free a region."),
        ("compact_skipped", "compact_skipped_total", "Values that were not worth that."),
        ("compact_lost", "compact_lost_total", "Values that were in use then. Always 0."),
        ("io_queue", "io_queue_depth", "Reads that wait for a thread or for memory."),
    ]
} | {
    "get_extstore": ("memglass_flash_gets_total", "Reads that found their value on flash."),
    "recache_from_extstore": ("memglass_flash_returns_total", "Values that returned to memory."),
    "flash_errors": ("memglass_flash_errors_total", "Damaged values, failed reads and writes."),
    "flash_value_bytes": ("memglass_flash_value_bytes", "Values on flash, before compression."),
    "flash_write_waits": ("memglass_flash_write_waits_total", "Writes that waited for room."),
    "flash_write_timeouts": ("memglass_flash_write_timeouts_total", "Those that then evicted."),
    "flash_bytes_last_day": ("memglass_flash_last_day_bytes", "Written to flash in the last day."),
    "flash_buffer_bytes": ("memglass_flash_buffer_bytes", "Memory for reads from flash."),
}

OF_THE_PROCESS: Table = {
    "last_reload_successful": ("memglass_last_reload_successful", "0 after a reload has failed."),
}

PER_SLAB: Table = {
    "number": ("memcached_slab_current_items", "Items in the class."),
    "age": ("memcached_slab_items_age_seconds", "Age of the class's oldest item."),
    "evicted": ("memcached_slab_items_evicted_total", "Evictions."),
    "evicted_nonzero": ("memcached_slab_items_evicted_nonzero_total", "Evicted with a TTL."),
    "evicted_time": ("memcached_slab_items_evicted_time_seconds", "Idle time of the last evicted."),
    "evicted_unfetched": ("memcached_slab_items_evicted_unfetched_total", "Evicted unread."),
    "expired_unfetched": ("memcached_slab_items_expired_unfetched_total", "Expired unread."),
    "outofmemory": ("memcached_slab_items_outofmemory_total", "Writes that found no memory."),
    "reclaimed": ("memcached_slab_items_reclaimed_total", "Expired items freed."),
    "mem_requested": ("memcached_slab_mem_requested_bytes", "Memory that the items take."),
    "chunk_size": ("memcached_slab_chunk_size_bytes", "Size of one chunk."),
    "chunks_per_page": ("memcached_slab_chunks_per_page", "Chunks in one page."),
    "total_pages": ("memcached_slab_current_pages", "Pages that the class holds."),
    "total_chunks": ("memcached_slab_current_chunks", "Chunks in those pages."),
    "used_chunks": ("memcached_slab_chunks_used", "Chunks in use."),
    "free_chunks": ("memcached_slab_chunks_free", "Chunks not in use."),
    "free_chunks_end": ("memcached_slab_chunks_free_end", "Chunks never yet used."),
}

PER_PLUGIN: Table = {
    "lag": ("memglass_plugin_lag_events", "Events queued for the plugin."),
    "delivered": ("memglass_plugin_delivered_events_total", "Events given to the plugin."),
    "missed": ("memglass_plugin_missed_events_total", "Events that the plugin lost."),
    "waits": ("memglass_plugin_waits_total", "Times that its events began to wait on disk."),
    "spilled_bytes": ("memglass_plugin_spilled_bytes", "Its events on disk, in bytes."),
}

PER_FAMILY: Table = {
    "items": ("memglass_family_items", "Items in the family."),
    "bytes": ("memglass_family_bytes", "Memory that its items take."),
    "flash_items": ("memglass_family_flash_items", "Those of its items that are on flash."),
    "flash_bytes": ("memglass_family_flash_bytes", "What they take there."),
    "hits": ("memglass_family_hits_total", "Reads that found an item."),
    "fills": ("memglass_family_fills_total", "Writes that answered a miss."),
    "fill_seconds": ("memglass_family_fill_seconds_total", "Their times since the miss, summed."),
    "bytes_sent": ("memglass_family_sent_bytes_total", "Bytes of values that reads got."),
    "writes": ("memglass_family_writes_total", "Values stored."),
    "writes_read": ("memglass_family_writes_read_total", "Values that were read at least once."),
    "expiries": ("memglass_family_expiries_total", "Items that expired."),
    "evictions": ("memglass_family_evictions_total", "Items evicted."),
    "evicted_age_seconds": ("memglass_family_evicted_age_seconds_total", "Their ages, summed."),
}
FAMILY_MISSES = {"misses_": ("memglass_family_misses_total", "Reads that found no item.", "reason")}

# Stats whose names end in a label: the metric, its help text and the label's name, by prefix.
BY_SUFFIX = {
    "failed_writes_": ("memglass_failed_writes_total", "Writes that found no live key.", "reason"),
    "findings_": ("memglass_findings_total", "Mistakes seen in writes.", "finding"),
}

PER_RULE: Table = {
    "bytes": ("memglass_rule_bytes", "Memory that the rule's items hold."),
    "max_memory": ("memglass_rule_max_memory_bytes", "The rule's max_memory."),
    "reserve_memory": ("memglass_rule_reserve_memory_bytes", "The rule's reserve_memory."),
    "waiting": ("memglass_rule_waiting_reads", "Reads that are waiting for a fill."),
    "families_not_waiting": ("memglass_rule_families_not_waiting", "Where coalesce has paused."),
}
RULE_ACTIONS = {
    "actions_": ("memglass_rule_actions_total", "What the rule did, or would have.", "action"),
}

COMMAND_LABELS = {
    f"{command}_{suffix}": {"command": command, "status": status}
    for command in ("get", "delete", "incr", "decr", "cas", "touch")
    for suffix, status in (("hits", "hit"), ("misses", "miss"))
} | {
    "cas_badval": {"command": "cas", "status": "badval"},
    "cmd_flush": {"command": "flush", "status": "hit"},
}

# Counters in memcached_exporter, though their names lack `_total`.
UNSUFFIXED_COUNTERS = (
    b"memcached_uptime_seconds",
    b"memcached_slab_items_evicted_time_seconds",
    b"memcached_slab_mem_requested_bytes",
)


class Scrape(Collector):
    """The samples of one scrape, gathered into families."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def collect(self) -> Iterable[Metric]:
        return self._families.values()

    def add(self, name: str, help_text: str, value: float, labels: Labels) -> None:
        if name not in self._families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self._families[name] = Metric(name.removesuffix("_total"), help_text, kind)
        self._families[name].add_sample(name, labels, value)

    def add_table(self, table: Table, fields: Fields, labels: Labels) -> None:
        for stat, (name, help_text) in table.items():
            if stat in fields:
                self.add(name, help_text, float(fields[stat]), labels)

    def add_by_suffix(
        self, table: dict[str, tuple[str, str, str]], fields: Fields, labels: Labels
    ) -> None:
        for prefix, (name, help_text, label) in table.items():
            for stat, value in fields.items():
                if stat.startswith(prefix):
                    suffix = {label: stat.removeprefix(prefix)}
                    self.add(name, help_text, float(value), labels | suffix)

    def add_flash_latency(self, fields: Fields) -> None:
        if latencies := flash_latencies(fields):
            name, help_text = "memglass_flash_read_seconds", "From asking for a value to having it."
            # A read may have ended between the two counts.
            total = max(int(fields["extstore_objects_read"]), latencies[-1][1])
            buckets = [(str(us / 1e6), count) for us, count in latencies] + [("+Inf", total)]
            seconds = float(fields["flash_read_seconds"])
            self._families[name] = HistogramMetricFamily(name, help_text, buckets, seconds)

    def add_commands(self, name: str, fields: Fields, labels: Labels) -> None:
        help_text = "Requests, by command and result."
        for stat, command in COMMAND_LABELS.items():
            if stat in fields:
                self.add(name, help_text, float(fields[stat]), labels | command)
        if "cmd_set" in fields:
            # cmd_set includes cas, which has series of its own.
            cas = sum(int(fields.get(stat, 0)) for stat in ("cas_hits", "cas_misses", "cas_badval"))
            sets = int(fields["cmd_set"]) - cas
            self.add(name, help_text, sets, labels | {"command": "set", "status": "hit"})


def exposition(stats: Stats) -> bytes:
    scrape = Scrape()
    try:
        general, items, slabs, audit, families, rules = map(
            stats, ("", "items", "slabs", "audit", "families", "rules")
        )
    except RuntimeError:
        up = 0
    else:
        up = 1
        _add_general(scrape, {**general, **slabs})
        for slab, fields in _numbered({**items, **slabs}):
            scrape.add_table(PER_SLAB, fields, {"slab": slab})
            scrape.add_commands("memcached_slab_commands_total", fields, {"slab": slab})
        # The index tells apart two instances of one plugin.
        for index, fields in _numbered(audit):
            scrape.add_table(PER_PLUGIN, fields, {"plugin": fields["name"], "index": index})
        for _, fields in _numbered(families):
            scrape.add_table(PER_FAMILY, fields, {"family": fields["name"]})
            scrape.add_by_suffix(FAMILY_MISSES, fields, {"family": fields["name"]})
        for _, fields in _numbered(rules):
            labels = {"rule": fields["name"], "mode": fields["mode"]}
            scrape.add_table(PER_RULE, fields, labels)
            scrape.add_by_suffix(RULE_ACTIONS, fields, labels)
    scrape.add("memcached_up", "1 while the cache is serving.", up, {})
    text = generate_latest(scrape)
    # prometheus-client would rename a counter to end in `_total`, so these pass through as gauges.
    for name in UNSUFFIXED_COUNTERS:
        text = text.replace(b"\n# TYPE %b gauge\n" % name, b"\n# TYPE %b counter\n" % name)
    return text


def _add_general(scrape: Scrape, fields: Fields) -> None:
    scrape.add("memcached_version", "The protocol level.", 1, {"version": fields["version"]})
    scrape.add("memglass_version", "The release.", 1, {"version": fields["memglass_version"]})
    scrape.add_table(GENERAL | FLASH | OF_THE_PROCESS, fields, {})
    scrape.add_flash_latency(fields)
    scrape.add_commands("memcached_commands_total", fields, {})
    scrape.add_by_suffix(BY_SUFFIX, fields, {})


def _numbered(fields: Fields) -> Iterator[tuple[str, Fields]]:
    """Gather stats such as `items:3:age` and `3:chunk_size` under their number."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for stat, value in fields.items():
        number, _, name = stat.removeprefix("items:").partition(":")
        if name:
            groups[number][name] = value
    return iter(groups.items())
