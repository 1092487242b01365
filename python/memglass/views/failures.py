"""Why a client keeps being refused or closed, in an operator's words, and what to do about it."""

from typing import NamedTuple

from memglass.reports.findings import Failure
from memglass.views import units


class Cause(NamedTuple):
    """`{}` stands for the failure's detail. `closure` ends "connections were closed ..."."""

    closure: str
    words: str
    fix: str
    without_detail: str = ""


CAUSES = {
    "unknown_command": Cause(
        "after an unknown command",
        'it sent "{}", which this server does not know',
        "Check that the client is one for memcached, and is not set up for another product.",
        "it sent a command that this server does not know",
    ),
    "malformed": Cause(
        "after a malformed request",
        'it sent a "{}" that the server could not read',
        "Look for a key with a space or of over 250 bytes, a TTL that is not a whole number, or "
        "threads or forked workers that share one connection.",
        "it sent a line that the server could not read",
    ),
    "wrong_protocol": Cause(
        "for speaking the wrong protocol",
        "it spoke {}, which this port does not take",
        "Make the client and the port agree: see -Z for TLS, and -B for text and binary. A health "
        "check should only connect, or run `memglass ping`.",
    ),
    "tls": Cause(
        "because TLS failed",
        "TLS failed: {}",
        "Turn TLS on in the client, give it the CA of the server's certificate, and give it a "
        "certificate of its own if ssl_verify_mode asks for one.",
    ),
    "no_login": Cause(
        "for lack of a login",
        "it did not log in",
        'Give the client a user and a password. Until then, login_mode = "report" lets it in.',
    ),
    "failed_login": Cause(
        "after a failed login",
        "it gave the wrong password for {}",
        "Make the client's login match the password file, and send SIGHUP if that has changed.",
        "it gave a user that the password file does not have, or sent a set without logging in",
    ),
    "read_only": Cause(
        "after a change by a read-only user",
        "it tried to change something, and its user is read-only",
        "Give the program another user, or take this one out of read_only_users.",
    ),
    "turned_off": Cause(
        "after a command that is turned off",
        'it sent "{}", which is turned off',
        "Stop the client from sending it, or allow it: see -F, -W, -X and -A.",
    ),
    "rule": Cause(
        "after a rule's refusal",
        "the rule {} refused its changes",
        "`memglass rules` shows what the rule demands. Change the client, or add it to the rule.",
    ),
    "hidden_key": Cause(
        "",
        "it read keys that the rule {} hides from it, and so always missed",
        "If it needs those keys, add it to the rule's readers.",
    ),
    "no_memory": Cause(
        "after a write for which there was no memory",
        "there was no memory for its writes",
        "Raise -m, or allow evictions by leaving out -M.",
    ),
    "too_many_connections": Cause(
        "at once, since -c was used up",
        "it was turned away, since the connections (-c) or the descriptors were used up",
        "`memglass clients` shows who holds them. Stop the leak, or raise -c.",
    ),
    "stalled_upload": Cause(
        "for stalling in a request",
        "it was closed for stalling in the middle of a request or a TLS handshake",
        "Check that it sends all the bytes that it announces. On a slow link, raise stall_timeout.",
    ),
    "stalled_reader": Cause(
        "for not reading replies",
        "it was closed for not reading its replies",
        "Have it read replies while it sends, or send smaller batches, or raise stall_timeout.",
    ),
    "idle": Cause(
        "for being idle",
        "it was closed for being idle, so its next request on that connection fails",
        "Have the client's pool drop idle connections sooner than idle_timeout, or raise that.",
    ),
}
ELASTICACHE = (
    "That is ElastiCache's auto discovery. Turn it off, or use a plain client, and list the nodes."
)
OTHER_CLOSURES = {
    "by_client": "by the client",
    "probe": "after a mere probe",
    "reset": "by a reset",
}


def story(failure: Failure) -> str:
    cause = CAUSES.get(failure.cause, Cause("", failure.cause, ""))
    words = (failure.detail is None and cause.without_detail) or cause.words.format(failure.detail)
    since = f"{units.local_time(failure.since):%Y-%m-%d %H:%M:%S}"
    latest = f"{units.local_time(failure.time):%Y-%m-%d %H:%M:%S}".removeprefix(since[:11])
    source = f", from {failure.address}" if failure.address else ""
    return f"{failure.count:,} times since {since}, {words}. The latest was at {latest}{source}."


def fix(failure: Failure) -> str:
    if failure.detail == "config get cluster":
        return ELASTICACHE
    return CAUSES[failure.cause].fix if failure.cause in CAUSES else "See docs/findings.md."


def closure(cause: str) -> str:
    return CAUSES[cause].closure if cause in CAUSES else OTHER_CLOSURES.get(cause, cause)
