"""What the server remembers about keys and clients must not grow with their number."""

from limits.trial import RESIDUE_MIB, trial
from support.wire import Wire


def letters(number):
    """Digits would let `doctor` fold the keys into one pattern."""
    return str(number).translate(str.maketrans("0123456789", "ghijklmnop")).rjust(200, "z")


def test_findings_and_prefix_statistics_under_endless_new_keys():
    with trial() as t:
        assert t.control.ask("stats detail on") == "OK"
        for start in range(0, 300_000, 10_000):
            keys = map(letters, range(start, start + 10_000))
            t.control.send("".join(f"set {key}:k 0 2592001 1 noreply\r\nx\r\n" for key in keys))
        assert t.stat("findings_expired_on_arrival") == 300_000

        t.control.send("doctor\r\n")
        assert 0 < len(t.control.lines()) <= 256
        t.control.send("stats detail dump\r\n")
        assert len(t.control.lines()) == 4096


def test_a_stream_of_short_lived_connections():
    with trial() as t:
        for number in range(3000):
            with Wire(t.server.address) as wire:
                wire.set("key", str(number))
        assert t.control.get("key") == b"2999"


def test_thousands_of_connections_that_each_read_many_keys():
    """Without a shared limit, their memory of reads would take 39 MiB."""
    with trial("-c", 4000) as t:
        t.control.set("k", "")
        misses = " ".join(f"m{number}" for number in range(1100))
        before = t.server.resident_mib()
        for _ in range(3000):
            wire = t.connect()
            wire.send(f"get {misses}{' k' * 200}\r\n" + "mg k v\r\n" * 40 + "mn\r\n")
            wire.lines(until="MN")
        assert t.server.resident_mib() - before < 8 + RESIDUE_MIB
