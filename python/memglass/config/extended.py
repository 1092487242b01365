"""memcached's `-o name[=value],...` options."""

from collections.abc import Iterator

from memglass.config.build import Assignment
from memglass.errors import ConfigError, unknown

SETTINGS = {
    "idle_timeout": "idle_timeout",
    "stall_timeout": "stall_timeout",
    "track_sizes": "track_sizes",
    "ext_path": "flash.files",
    "ext_threads": "flash.threads",
    "ext_item_size": "flash.item_size",
    "ext_item_age": "flash.item_age",
    "ext_recache_rate": "flash.recache",
    "ssl_chain_cert": "tls.chain_cert",
    "ssl_key": "tls.key",
    "ssl_ca_cert": "tls.ca_cert",
    "ssl_verify_mode": "tls.verify_mode",
    "ssl_min_version": "tls.min_version",
}

# memcached counts TLS versions from 0, which is TLS 1.0.
TLS_VERSIONS = {"2": "1.2", "3": "1.3", "1.2": "1.2", "1.3": "1.3"}
# OpenSSL's number for PEM.
PEM_FORMATS = ("1", "PEM")

NO_EFFECT = """
    ext_compact_under ext_drop_under ext_drop_unread ext_io_depth ext_low_ttl ext_max_frag
    ext_max_sleep ext_page_size ext_wbuf_size
    hash_algorithm hashpower hot_lru_pct hot_max_factor inline_ascii_resp lru_crawler
    lru_crawler_sleep lru_crawler_tocrawl lru_maintainer maxconns_fast modern no_chunked_items
    no_drop_privileges no_hashexpand no_inline_ascii_resp no_lru_crawler no_lru_maintainer
    no_maxconns_fast no_modern no_slab_automove no_slab_reassign read_buf_mem_limit
    relaxed_privileges resp_obj_mem_limit slab_automove slab_automove_freeratio
    slab_automove_ratio slab_automove_window slab_chunk_max slab_reassign slab_sizes
    ssl_kernel_tls ssl_keyformat ssl_session_cache ssl_wbuf_size tail_repair_time temporary_ttl
    warm_lru_pct warm_max_factor watcher_logbuf_size worker_logbuf_size
""".split()  # noqa: SIM905

# By the start of the name.
REFUSED = {
    "proxy_": "memglass has no proxy",
    "drop_privileges": "memglass has no system call filter; use systemd's or the container's",
    "sock_cookie_id": "memglass does not mark its sockets",
    "ssl_ciphers": "memglass offers only rustls's default cipher suites",
}


def read(lists: tuple[str, ...]) -> tuple[list[Assignment], list[str]]:
    """The settings that the options make, and the options that have no effect."""
    options = list(split(lists))
    refuse_unsupported(options)
    settings, no_effect = [], []
    files: list[str] = []
    for name, value in options:
        if name in NO_EFFECT:
            no_effect.append(f"-o {name}")
        elif name in SETTINGS:
            setting = setting_value(name, value)
            if name == "ext_path":  # Each adds a file.
                setting = files = [*files, value]
            settings.append(Assignment(SETTINGS[name], setting, f"-o {name}"))
        else:
            raise ConfigError(unknown("-o option", name, [*SETTINGS, *NO_EFFECT]))
    return settings, no_effect


def split(lists: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for option in ",".join(lists).split(","):
        name, _, value = option.strip().partition("=")
        if name:
            yield name, value


def refuse_unsupported(options: list[tuple[str, str]]) -> None:
    for start, reason in REFUSED.items():
        if names := [name for name, _ in options if name.startswith(start)]:
            raise ConfigError(f"-o {','.join(names)} is not supported: {reason}")
    for name, value in options:
        if name == "ssl_keyformat" and value not in PEM_FORMATS:
            raise ConfigError(f"-o {name}={value} is not supported: the key must be PEM")
        if name == "ssl_min_version" and value not in TLS_VERSIONS:
            raise ConfigError(f"-o {name}={value} is not supported: 2 is TLS 1.2, and 3 is TLS 1.3")


def setting_value(name: str, value: str) -> object:
    if name == "track_sizes":
        return value or True
    if not value:
        raise ConfigError(f"-o {name} needs a value: {name}=...")
    if name == "ext_recache_rate" and value.isdecimal():
        return int(value) > 0
    return TLS_VERSIONS[value] if name == "ssl_min_version" else value
