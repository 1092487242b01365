"""The part of the settings that the Rust core takes, in its terms."""

from __future__ import annotations  # The dictionaries' types exist only in the stub.

from memglass import _core
from memglass.config.model import Config, Tls
from memglass.passwords import read_users


def core_settings(config: Config) -> _core.Settings:
    history = config.history
    return {
        "memory_bytes": config.memory,
        "max_item_bytes": config.max_item_size,
        "evictions": config.evictions,
        "cas": config.cas,
        "threads": config.threads,
        "max_connections": config.max_connections,
        "requests_per_turn": config.requests_per_turn,
        "backlog": config.backlog,
        "protocol": config.protocol,
        "idle_timeout_seconds": config.idle_timeout,
        "stall_timeout_seconds": config.stall_timeout,
        "verbosity": config.verbosity,
        "allow_flush": config.allow_flush,
        "allow_watch": config.allow_watch,
        "allow_dump": config.allow_dump,
        "allow_shutdown": config.allow_shutdown,
        "track_sizes": config.track_sizes,
        "detail_enabled": config.prefix_delimiter is not None,
        "prefix_delimiter": ord(config.prefix_delimiter or ":"),
        "history_percent": history.percent if history.enabled else 0,
        "history_keys": key_patterns(history.keys),
        "value_bytes": config.audit.value_bytes,
        "users": users_of(config),
        "sasl": config.sasl,
        "tls": tls_settings(config.tls) if config.tls.active else None,
    }


def key_patterns(patterns: list[str]) -> list[bytes]:
    return [pattern.encode(errors="surrogateescape") for pattern in patterns]


def users_of(config: Config) -> list[tuple[bytes, bytes]]:
    return read_users(config.auth_file) if config.auth_file else []


def tls_settings(tls: Tls) -> _core.TlsSettings:
    return {
        "chain_cert": str(tls.chain_cert),
        "key": str(tls.key or tls.chain_cert),
        "ca_cert": str(tls.ca_cert) if tls.ca_cert else None,
        "verify_mode": tls.verify_mode,
        "min_version": tls.min_version,
    }
