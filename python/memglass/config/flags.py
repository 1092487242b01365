"""The server's flags: memcached's, then our own."""

import os
import re
from collections.abc import Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from memglass.config import extended
from memglass.config.build import Assignment, types_of
from memglass.config.model import Config
from memglass.config.sources import Sources, working_directory
from memglass.errors import ConfigError


class Flag(click.Option):
    """Collects text and leaves the checking to the model, as for every other source.

    The word DEFAULT in the summary stands for the model's default.
    """

    def __init__(self, usage: str, key: str, summary: str, **attributes: Any) -> None:  # noqa: ANN401
        names = [word for word in usage.split() if word.startswith("-")]
        metavar = None if usage.endswith(names[-1]) else usage.split()[-1]
        self.key = key
        if "DEFAULT" in summary:
            default = str(attrgetter(key)(Config())).removesuffix(".0")
            summary = summary.replace("DEFAULT", default)
        super().__init__(
            [*names, key.replace(".", "_")], metavar=metavar, help=summary, **attributes
        )


class Switch(Flag):
    """A flag without a value, which gives its setting the opposite of the default."""

    def __init__(self, usage: str, key: str, summary: str, *, sets: bool = True) -> None:
        super().__init__(usage, key, summary, is_flag=True)
        self.sets = sets


NO_EFFECT = "Accepted, with no effect."

FLAGS = [
    Flag("--config FILE", "config", "Read settings from a TOML file."),
    Flag("-p --port PORT", "port", "TCP port (DEFAULT); 0 picks a free one."),
    Flag(
        "-l --listen ADDRESS",
        "listen",
        "[notls:][tag[NAME]:]HOST[:PORT], or a list of them (loopback). The tag names the"
        " writers that connect there.",
        multiple=True,
    ),
    Flag("-s --unix-socket PATH", "socket", "Listen on a Unix socket in place of TCP."),
    Flag("-a --unix-mask MODE", "socket_mode", "The socket's permissions, in octal (DEFAULT)."),
    Flag("-m --memory-limit SIZE", "memory", "Cache memory, in MiB or with a unit (DEFAULT)."),
    Flag("-I --max-item-size SIZE", "max_item_size", "Largest item, 1k to half of -m (DEFAULT)."),
    Switch("-M --disable-evictions", "evictions", "Fail writes when memory is full.", sets=False),
    Flag("-t --threads N", "threads", "Worker threads (DEFAULT)."),
    Flag("-c --conn-limit N", "max_connections", "Most clients at once (DEFAULT)."),
    Flag("-b --listen-backlog N", "backlog", "Connections that may wait to be accepted (DEFAULT)."),
    Flag(
        "-R --max-reqs-per-event N", "requests_per_turn", "Requests in a client's turn (DEFAULT)."
    ),
    Flag("-B --protocol NAME", "protocol", "auto, ascii or binary (DEFAULT)."),
    Switch("-C --disable-cas", "cas", "Turn off CAS tokens.", sets=False),
    Switch("-F --disable-flush-all", "allow_flush", "Refuse flush_all.", sets=False),
    Switch("-W --disable-watch", "allow_watch", "Refuse watch and tail.", sets=False),
    Switch("-X --disable-dumping", "allow_dump", "Refuse dumps, explain, doctor, top.", sets=False),
    Switch("-A --enable-shutdown", "allow_shutdown", "Allow the shutdown command."),
    Flag("-D CHAR", "prefix_delimiter", "Keep `stats detail` by key prefix, up to this character."),
    Flag("-Y --auth-file FILE", "auth_file", "Require a login; FILE has user:password lines."),
    Switch("-S --enable-sasl", "sasl", "Require a login, from -Y or MEMCACHED_SASL_PWDB."),
    Switch("-Z --enable-ssl", "tls.enabled", "Use TLS; needs -o ssl_chain_cert=FILE."),
    Flag(
        "-o --extended LIST",
        "extended",
        f"NAME[=VALUE],... from {', '.join(extended.SETTINGS)}. Options that tune memcached's"
        " internals are accepted, with no effect.",
        multiple=True,
    ),
    Flag("-e --memory-file FILE", "snapshot", "Save the cache at a clean stop; load it at start."),
    Flag("--snapshot-max-age SECONDS", "snapshot_max_age", "Load no older snapshot (DEFAULT)."),
    Flag(
        "--warm-from HOST:PORT", "warm_from", "Take the items of a running memcached or memglass."
    ),
    Flag("--warm-rate SIZE", "warm_rate", "Copy at most this much a second (DEFAULT)."),
    Switch("--no-history", "history.enabled", "Keep no history of writes.", sets=False),
    Flag("--history-percent N", "history.percent", "The history's share of -m (DEFAULT)."),
    Flag("--history-keys PATTERN", "history.keys", "Remember only these keys.", multiple=True),
    Flag("--audit-log FILE", "audit.log", "Append every event to FILE, as JSON Lines."),
    Flag(
        "--audit-value-bytes N", "audit.value_bytes", "Put the start of values in events (DEFAULT)."
    ),
    Flag("--plugin MODULE:CLASS", "plugins", "Hand events to a plugin.", multiple=True),
    Flag("--metrics-port PORT", "metrics_port", "Serve /metrics and /healthz."),
    Flag("--metrics-host HOST", "metrics_host", "Where to serve them (DEFAULT)."),
    Flag("-u --user USER", "run_as", "If started as root, become this user."),
    Switch("-d --daemon", "daemon", "Go into the background once serving."),
    Flag("-P --pidfile FILE", "pid_file", "Write the process id to FILE."),
    Switch("-k --lock-memory", "lock_memory", "Keep memory out of swap."),
    Switch("-r --enable-coredumps", "core_dumps", "Raise the limit on core dumps."),
    Flag("-v --verbose", "verbosity", "Log more; may be repeated.", count=True),
    Flag("-U --udp-port 0", "udp_port", "Only 0: there is no UDP."),
    Flag("-f --slab-growth-factor N", "growth_factor", NO_EFFECT),
    Flag("-n --slab-min-size N", "min_size", NO_EFFECT),
    Flag("-N --napi-ids N", "napi_ids", NO_EFFECT),
    Switch("-L --enable-largepages", "large_pages", NO_EFFECT),
]
WITH_VALUES = {name for flag in FLAGS if not (flag.is_flag or flag.count) for name in flag.opts}


def given(values: Mapping[str, Any]) -> dict[Flag, Any]:
    """The flags that were used, from click's values for all of them."""
    return {
        flag: value
        for flag in FLAGS
        if (value := values[str(flag.name)]) not in (None, (), False)  # A count of 0 is False.
    }


def configure(
    flags: Mapping[Flag, Any], directory: Path | None = None
) -> tuple[Config, Sources, list[str]]:
    """The settings, their sources, and the options that have no effect.

    Relative paths start at `directory`, or else at the working directory.
    """
    file = os.environ.get("MEMGLASS_CONFIG")
    settings: list[Assignment] = []
    no_effect: list[str] = []
    for flag, value in flags.items():
        if isinstance(value, str):
            value = value.lstrip()  # Helm charts pass "-m 1024" as one argument.
        if flag.key == "config":
            file = value
        elif flag.key == "extended":
            assigned, ignored = extended.read(value)
            settings += assigned
            no_effect += ignored
        elif flag.key == "udp_port":
            if not re.fullmatch(r"0+\s*", value):
                raise ConfigError(f"-U {value} is not supported: memglass has no UDP")
        elif flag.key in types_of(Config):
            settings.append(Assignment(flag.key, setting_value(flag, value), flag.opts[0]))
        else:
            no_effect.append(flag.opts[0])

    directory = directory or working_directory()
    sources = Sources(Path(file) if file else None, dict(os.environ), settings, directory)
    config = sources.load()
    for key, _, origin in settings:
        # memcached would serve in clear. Neither that nor unasked-for TLS is safe to assume.
        if key.startswith("tls.") and not config.tls.enabled:
            raise ConfigError(f"{origin} needs -Z, which turns TLS on")
    return config, sources, no_effect


def setting_value(flag: Flag, value: object) -> object:
    if isinstance(flag, Switch):
        return flag.sets
    if re.fullmatch(r"[0-9]+\s+", str(value)) and types_of(Config)[flag.key] != Path | None:
        value = str(value).rstrip()  # memcached reads a number up to its last digit.
    if flag.key == "memory" and re.fullmatch(r"[0-9.]+\s*", str(value)):
        return f"{value}m"
    return [item.lstrip() for item in value] if isinstance(value, tuple) else value
