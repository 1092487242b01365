"""The command-line tools that come with libmemcached and memcached, and PHP's client."""

import json
import re
import subprocess

import pytest

from support.process import program, unavailable


def run(name, *args):
    done = subprocess.run(
        [program(name), *map(str, args)], capture_output=True, timeout=60, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize("protocol", ["-a", "-b"], ids=["text", "binary"])
def test_memccapable(server, protocol):
    host, port = server.address
    output = run("memccapable", "-h", host, "-p", port, "-t", 20, protocol)

    assert output.count("[pass]") >= 27
    assert "All tests passed" in output


@pytest.mark.parametrize("options", [[], ["--binary"]], ids=["text", "binary"])
def test_memcstat(wire, location, options):
    wire.set("k", "a")
    output = run("memcstat", f"--servers={location}", *options)

    assert re.search(r"\bcurr_items: 1\n", output)
    assert re.search(r"\bversion: 1\.6\.45\n", output)


def test_memcdump(wire, location):
    wire.set("small", "a")
    wire.set("large", bytes(100_000))
    assert sorted(run("memcdump", f"--servers={location}").split()) == ["large", "small"]


def test_memcached_tool_shows_size_classes_stats_and_settings(wire, location):
    for n in range(30):
        wire.set(f"k{n}", bytes(10 if n < 20 else 1000))

    _heading, *rows = run("memcached-tool", location, "display").splitlines()
    assert [row.split()[4] for row in rows] == ["20", "10"]
    assert re.search(r"curr_items +30\b", run("memcached-tool", location, "stats"))
    assert re.search(r"maxbytes +67108864\b", run("memcached-tool", location, "settings"))


def test_memcached_tool_copies_a_cache(wire, location, make_server, make_wire):
    wire.set("lasting", "a\r\nb", flags=7)
    wire.set("user:男", "c", exptime=1000)
    copy = make_wire(make_server())

    copy.send(run("memcached-tool", location, "dump"))
    assert [copy.line(), copy.line()] == ["STORED", "STORED"]
    assert copy.gets("lasting")[:2] == (b"a\r\nb", 7)
    assert int(copy.ask("mg user:男 t").removeprefix("HD t")) == pytest.approx(1000, abs=30)


PHP_STORY = """
[, $host, $port, $binary] = $argv;
$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, (bool) $binary);
$cache->addServer($host, (int) $port);
$seen = ['replace' => $cache->replace('cart', [0]), 'add' => $cache->add('cart', [1])];
$token = $cache->get('cart', null, Memcached::GET_EXTENDED)['cas'];
$seen['cas'] = [$cache->cas($token, 'cart', [1, 2]), $cache->cas($token, 'cart', [3])];
$seen['touch'] = $cache->touch('cart', 100);
$seen['increment'] = $cache->increment('none');
$seen['many'] = $cache->getMulti(['none', 'cart']);
$seen['version'] = array_values($cache->getVersion());

ini_set('session.save_handler', 'memcached');
ini_set('session.save_path', "$host:$port");
ini_set('memcached.sess_binary_protocol', $binary);
session_start();
$_SESSION['user'] = 1001;
session_write_close();
$_SESSION = [];
session_start();
$seen['session'] = $_SESSION;
echo json_encode($seen);
"""


@pytest.mark.parametrize("binary", [0, 1], ids=["text", "binary"])
def test_php_and_its_login_store(server, binary):
    if "memcached" not in run("php", "-m").split():
        unavailable("PHP's memcached extension is not installed")

    assert json.loads(run("php", "-r", PHP_STORY, "--", *server.address, binary)) == {
        "replace": False,
        "add": True,
        "cas": [True, False],
        "touch": True,
        "increment": False,
        "many": {"cart": [1, 2]},
        "version": ["1.6.45"],
        "session": {"user": 1001},
    }


DALLI = """
require "dalli"
Dalli.logger.level = Logger::ERROR
cache = Dalli::Client.new(ARGV[0], username: "shop", password: "correct horse")
cache.replace("flag", "early")
seen = [cache.get("flag").inspect]
cache.add("flag", "false")
cache.replace("flag", "true", 900)
cache.cas("flag") { |value| value + "!" }
cache.multi { cache.set("quiet", "a") }
puts seen + [cache.gat("flag", 60), cache.get_multi("quiet", "absent").keys.join(",")]
"""


def test_dalli_logs_in_with_sasl(make_server, tmp_path):
    if subprocess.run([program("ruby"), "-rdalli", "-e", ""], check=False).returncode:
        unavailable("Dalli is not installed")
    (tmp_path / "users").write_text("shop:correct horse\n")
    server = make_server(auth_file=tmp_path / "users")

    output = run("ruby", "-e", DALLI, server.location)

    assert output.split() == ["nil", "true!", "quiet"]
