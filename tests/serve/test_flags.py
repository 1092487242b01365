"""memcached's command line."""

import os
import re
import shlex
import socket

import pytest

import memglass
from memglass.config.values import Listener
from memglass.sockets import resolve
from serve.helpers import EXAMPLES, printed_config, refusal, run

# Root would really become the user that each line names, who may not exist here.
MYSELF = ["-u", str(os.geteuid())]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        pytest.param(
            "-m 64 -p 11211 -u memcache -l 127.0.0.1 -P {}/absent/memcached.pid",
            {"maxbytes": 64 << 20},
            id="Debian",
        ),
        pytest.param(
            "-u memcached -p 11211 -v -l 127.0.0.1 -S -m 128 -c 99 -t 2 -I 2m -e{}/memory_file",
            {"maxbytes": 128 << 20, "maxconns": 99, "num_threads": 2, "item_size_max": 2 << 20},
            id="Bitnami",
        ),
        pytest.param(
            '"-m 1024" "-I 1m" "-c 1024" -v',
            {"maxbytes": 1 << 30, "item_size_max": 1 << 20, "maxconns": 1024, "verbosity": 1},
            id="Thanos",
        ),
        pytest.param(
            '"-m 256" -o modern "-I 5m" "-c 16384" -v "-u 11211"',
            {"maxbytes": 256 << 20, "item_size_max": 5 << 20, "maxconns": 16384},
            id="Mimir",
        ),
        pytest.param(
            '"-m 256" --extended=modern,track_sizes "-I 5m" "-c 16384" -v "-u 11211"',
            {"track_sizes": "yes"},
            id="Loki",
        ),
        pytest.param('-m 8 "" -c 99 " "', {"maxbytes": 8 << 20, "maxconns": 99}, id="systemd"),
        pytest.param("memcached -m 8", {"maxbytes": 8 << 20}, id="official image"),
        pytest.param("--verbose=2", {"verbosity": 1}, id="a value for --verbose"),
        pytest.param('-U "0 " -c "99 " "-t 2 "', {"maxconns": 99}, id="spaces after numbers"),
        pytest.param("-m 2", {"maxbytes": 2 << 20, "item_size_max": 1 << 20}, id="smallest"),
        pytest.param(
            "-m 8 -m16 -vvCb 77 -R 3 -B ascii -U 0 -D / -F '-o idle_timeout=9'",
            {
                "maxbytes": 16 << 20,
                "verbosity": 2,
                "cas_enabled": "no",
                "tcp_backlog": 77,
                "reqs_per_event": 3,
                "binding_protocol": "ascii",
                "stat_key_prefix": "/",
                "detail_enabled": "yes",
                "flush_enabled": "no",
                "idle_timeout": 9,
            },
            id="repeated and bundled",
        ),
    ],
)
def test_launch_lines(launch, make_wire, tmp_path, line, expected):
    (tmp_path / "users").write_text("shop:secret\n")
    args = shlex.split(line.format(tmp_path))
    server = launch(*args, "-p", "0", *MYSELF, env={"MEMCACHED_SASL_PWDB": tmp_path / "users"})
    wire = make_wire(server)
    if "-S" in args:
        assert wire.ask("version") == "CLIENT_ERROR unauthenticated"
        wire.set("login", "shop secret")
    settings = wire.stats("settings")
    assert {name: settings[name] for name in expected} == {
        name: str(value) for name, value in expected.items()
    }
    assert server.stop() == 0


def test_long_flags_mean_the_same_as_short_ones():
    pairs = """
        -p5 --port=5  -l::1 --listen=::1  -a770 --unix-mask=770  -m32 --memory-limit=32
        -I2k --max-item-size=2k  -M --disable-evictions  -t3 --threads=3  -c9 --conn-limit=9
        -b8 --listen-backlog=8  -R7 --max-reqs-per-event=7  -Bbinary --protocol=binary
        -C --disable-cas  -F --disable-flush-all  -W --disable-watch  -X --disable-dumping
        -A --enable-shutdown  -Yusers --auth-file=users  -S --enable-sasl  -Z --enable-ssl
        -ossl_chain_cert=c --extended=ssl_chain_cert=c  -esaved --memory-file=saved
        -unobody --user=nobody  -d --daemon  -Ppid --pidfile=pid  -k --lock-memory
        -r --enable-coredumps  -v --verbose  -U0 --udp-port=0  -f2 --slab-growth-factor=2
        -n9 --slab-min-size=9  -N1 --napi-ids=1  -L --enable-largepages
    """
    config = printed_config(*pairs.split()[::2])
    assert config == printed_config(*pairs.split()[1::2])
    on = {name for name, value in config.items() if value is True}
    assert on == {"allow_shutdown", "sasl", "daemon", "lock_memory", "core_dumps", "compression"}


def test_options_without_effect_share_one_log_line(launch):
    server = launch("-f", "1.1", "-n", "72", "-L", "-o", "modern,hashpower=20", "-o", "modern")
    [line] = [line for line in server.log.splitlines() if "no effect" in line]
    assert line.endswith(": -o modern, -o hashpower, -f, -n, -L")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-U 11211", "no UDP"),
        ("-o proxy_config=routes.lua", "proxy_config is not supported"),
        ("-o drop_privileges", "drop_privileges is not supported"),
        ("-o idle_timout=5", "'idle_timout'; the nearest is 'idle_timeout'"),
        ("-o idle_timeout", "needs a value"),
        ("-S", "needs a password file"),
        ("-Z", "needs a certificate"),
        ("-o ssl_chain_cert=c", "needs -Z"),
        ("-Z -o ssl_chain_cert=absent.pem", "absent.pem"),
        ("-Z -o ssl_chain_cert=c,ssl_ciphers=HIGH", "ssl_ciphers is not supported"),
        ("-Z -o ssl_chain_cert=c,ssl_min_version=0", "2 is TLS 1.2"),
        ("-Z -o ssl_chain_cert=c,ssl_verify_mode=2", "needs a CA"),
        ("-l notls:127.0.0.1", "needs TLS"),
        ("-l mtls:127.0.0.1", "mtls prefix is not supported"),
        ("-l 127.0.0.1:70000", "-l: expected"),
        ("-c -1", "-c: expected a whole number from 1"),
        ("-t 0", "-t: expected a whole number from 1"),
        ("-m lots", "-m: expected a size"),
        ("-I 1000", "from 1KiB to 32MiB, not 1000B"),
        ("-a 999", "-a: expected octal"),
        ("-Y ''", "-Y: expected a path"),
        ("-Y 'new\nline'", r"new\nline: No such file"),
        ("--memory", "--memory-limit"),
        ("-m", "requires an argument"),
        ("stats", "-p is for the server"),
        ("stray", "stray"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_cause(line, message):
    assert message in refusal(*shlex.split(line))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cache-1.internal", Listener("cache-1.internal")),
        ("*:5", Listener("*", 5)),
        ("::1", Listener("::1")),
        ("fe80::1%eth0", Listener("fe80::1%eth0")),
        ("[::1]", Listener("::1")),
        ("tag[cron]:[::1]:5", Listener("::1", 5, "cron")),
        ("tag_cron_:127.0.0.1:5", Listener("127.0.0.1", 5, "cron")),
        ("notls:tag[a]:::1", Listener("::1", None, "a", notls=True)),
        ("tagger:5", Listener("tagger", 5)),
    ],
)
def test_listener_syntax(text, expected):
    assert Listener.parse(text) == expected


def test_help_and_version():
    assert run("-V").stdout == f"memglass {memglass.__version__}\n"
    result = run("-h")
    assert result.returncode == 0
    assert all(word in result.stdout for word in ("--unix-socket", "--audit-log", "explain"))


def test_a_flags_value_is_never_taken_for_a_stray_word():
    assert printed_config("", "-vu", "memcached", "")["run_as"] == "memcached"
    assert "-e: expected a path" in refusal("-e", "")


def test_the_container_recipe_listens_on_both_address_families():
    recipe = (EXAMPLES / "Dockerfile").read_text()
    listener = Listener.parse(re.search(r'ENV MEMGLASS_LISTEN="?([^"\n]+)', recipe)[1])
    assert {family for family, _ in resolve(listener, 11211)} == {socket.AF_INET, socket.AF_INET6}
