"""The settings model, and its three sources."""

import re
import tomllib
from pathlib import Path

import pytest

from memglass import ConfigError, Server
from memglass.config import sources
from memglass.config.build import types_of
from memglass.config.model import Config, Plugin
from memglass.config.values import Listener
from serve.helpers import EXAMPLES, printed_config, refusal, run

MIB = 1 << 20


@pytest.fixture
def load(tmp_path):
    def load(toml="", **environment):
        file = tmp_path / "memglass.toml"
        file.write_bytes(toml.encode() if isinstance(toml, str) else toml)
        return sources.Sources(file, environment).load()

    return load


def test_flags_beat_variables_which_beat_the_file(tmp_path):
    file = tmp_path / "memglass.toml"
    file.write_text("port = 1\nthreads = 1\nbacklog = 1\n[history]\npercent = 1\nkeys = ['a']")
    env = {"MEMGLASS_PORT": "2", "MEMGLASS_THREADS": "2", "MEMGLASS_HISTORY_PERCENT": "2"}
    config = printed_config("--config", file, "-p", "3", env=env)
    assert (config["port"], config["threads"], config["backlog"]) == (3, 2, 1)
    assert config["history"] == {"enabled": True, "percent": 2, "keys": ["a"]}


def test_a_variable_can_name_the_file():
    assert printed_config(env={"MEMGLASS_CONFIG": EXAMPLES / "memglass.toml"})["memory"] == "512MiB"


def test_flags_may_come_before_the_command():
    result = run("-m", "32", "-l", "127.0.0.1", "config", "-l", "::1")
    config = tomllib.loads(result.stdout)
    assert (config["memory"], config["listen"]) == ("32MiB", ["127.0.0.1", "::1"])


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ("512m", 512 * MIB),
        ("2GiB", 2048 * MIB),
        ("1.5 GB", 1536 * MIB),
        ("4096K", 4 * MIB),
        ("3145728", 3 * MIB),
        (3145729, 3 * MIB + 1),
    ],
)
def test_sizes_take_units(size, expected):
    assert Server(memory=size).config.memory == expected


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("memroy = '1g'", "unknown setting 'memroy'; the nearest is 'memory'"),
        ("[audit]\nvalue_byte = 1", "the nearest is 'audit.value_bytes'"),
        ("[histroy]\npercent = 1", "unknown table 'histroy'; the nearest is 'history'"),
        ("[audit]\nport = 1", "'port' (general settings go above the first table)"),
        ("[[plugins]]\nplugin = 'a:B'\noutcome = ['x']", "the nearest is 'outcomes'"),
        ("[[plugins]]\nplugin = 'a:B'\nops = ['sett']", "unknown op 'sett'; the nearest is 'set'"),
        ("[[plugins]]\nkeys = ['a']", 'needs plugin = "module:Class"'),
        ("audit = 'file'", "audit is a table"),
        ("port = 70000", "port: expected a whole number from 0 to 65535, not 70000"),
        ("port = true", "port: expected a whole number"),
        ("memory = 'lots'", "memory: expected a size such as"),
        ('memory = "10t"', "must be from 2MiB to 2000GiB, not 10TiB"),
        ("memory = 64", "must be from 2MiB to 2000GiB, not 64B; a bare number is bytes"),
        ("memory = 4096", "not 4KiB; a bare number is bytes"),
        ("memory = 512m\n", "need quotes"),
        ("port = 1\r\nlisten = [127.0.0.1]", "need quotes"),
        ("memory = \u201c512m\u201d\n", "the line has a left double quotation mark"),
        ("port =\u00a011211\n", "the line has a no-break space"),
        ("# memcached.conf\n-m 64\n-p 11211\n", "flags go on the command line"),
        ("max_item_size = '33m'", "must be from 1KiB to 32MiB, not 33MiB"),
        ("protocol = 'http'", 'expected "ascii" or "auto" or "binary"'),
        ("idle_timeout = nan", "idle_timeout: expected a number"),
        ("socket_mode = 660", "expected octal permissions in quotes"),
        ("socket_mode = 440", "expected octal permissions in quotes"),
        ("auth_file = ''", "auth_file: expected a path"),
        ("listen = ['127.0.0.1:http']", "listen: expected [notls:]"),
        ("[tls]\nverify_mode = 2", "needs a certificate"),
        ("port = ", "not valid TOML"),
        ("port = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named(load, toml, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load(toml)


@pytest.mark.parametrize("written", ['"660"', '"0660"', "0o660"])
def test_a_mode_is_octal(load, written):
    assert load(f"socket_mode = {written}").socket_mode == 0o660


@pytest.mark.parametrize("written", ["1.3", '"1.3"'])
def test_a_tls_version_needs_no_quotes(load, written):
    assert load(f"[tls]\nchain_cert = 'a.pem'\nmin_version = {written}").tls.min_version == "1.3"


def test_a_missing_file_is_named(tmp_path):
    assert "absent.toml: No such file" in refusal("--config", tmp_path / "absent.toml")


def test_a_file_saved_on_windows_reads_the_same(load):
    text = (EXAMPLES / "memglass.toml").read_text()
    assert load(text.replace("\n", "\r\n").encode("utf-8-sig")) == load(text)


def test_variables_of_every_kind(load):
    config = load(
        "threads = 2",
        MEMGLASS_LISTEN="127.0.0.1, tag[cron]:[::1]:5",
        MEMGLASS_EVICTIONS="false",
        MEMGLASS_MEMORY="1g",
        MEMGLASS_AUDIT_LOG="/logs/audit",
        MEMGLASS_PLUGINS="a:B,c:D,",
        MEMGLASS_THREADS="",
    )
    assert config.listeners == [Listener("127.0.0.1"), Listener("::1", 5, "cron")]
    assert (config.evictions, config.memory, config.threads) == (False, 1024 * MIB, 2)
    assert config.audit.log == Path("/logs/audit")
    assert [entry.plugin for entry in config.plugins] == ["a:B", "c:D"]


def test_a_misspelt_variable_is_an_error(load):
    with pytest.raises(ConfigError, match="'MEMGLASS_MEMROY'; the nearest is 'MEMGLASS_MEMORY'"):
        load(MEMGLASS_MEMROY="1g")


def test_variables_meant_for_others_are_left_alone(load):
    links = {
        "PORT": "tcp://192.0.2.1:11211",
        "PORT_11211_TCP": "tcp://192.0.2.1:11211",
        "PORT_11211_TCP_ADDR": "192.0.2.1",
        "PORT_11211_TCP_PORT": "11211",
        "SERVICE_HOST": "192.0.2.1",
        "SERVICE_PORT": "11211",
        "SERVICE_PORT_CACHE": "11211",
        "NAME": "/web/memglass",
        "ENV_LANG": "C",
    }
    environment = {
        f"MEMGLASS_{service}{name}": value
        for service in ("", "METRICS_", "1_")
        for name, value in links.items()
    }
    environment |= {
        f"MEMGLASS_{name}": "x" for name in ("SERVER", "USERNAME", "PASSWORD", "TEST_A")
    }
    assert load(**environment) == Config()


def test_naming_a_configured_plugin_again_keeps_its_options(load):
    config = load("[[plugins]]\nplugin = 'a:B'\noptions.x = 1", MEMGLASS_PLUGINS="a:B,c:D")
    assert config.plugins == [Plugin(plugin="a:B", options={"x": 1}), Plugin(plugin="c:D")]


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["--config", EXAMPLES / "memglass.toml"],
        ["-s", 'odd "name"\\男\t', "-a", "060", "-I", "1025", "-MCD\x1b", "--plugin", "a:B"],
        ["-Z", "-o", "ssl_chain_cert=a.pem,ssl_min_version=3,idle_timeout=0.5", "-u", "11211"],
    ],
)
def test_what_config_prints_loads_again(tmp_path, args):
    printed = run("config", *args).stdout
    assert "port = 11211" in printed
    (tmp_path / "again.toml").write_text(printed)
    assert run("config", "--config", tmp_path / "again.toml").stdout == printed


def test_config_prints_no_password(tmp_path):
    (tmp_path / "users").write_text("shop:hunter2\n")
    (tmp_path / "memglass.toml").write_text(
        "auth_file = 'users'\n[[plugins]]\nplugin = 'a:B'\n[plugins.options]\ntable = 'writes'\n"
        "db.password = 'hunter2'\nurls = ['postgres://shop:hunter2@db/audit']\n"
    )
    env = {"MEMGLASS_PASSWORD": "hunter2"}
    printed = run("config", "--config", "memglass.toml", cwd=tmp_path, env=env).stdout
    assert "hunter2" not in printed
    assert tomllib.loads(printed)["plugins"][0]["options"]["table"] == "writes"


def test_every_setting_is_documented():
    page = (EXAMPLES.parent / "docs/configuration.md").read_text()
    assert [key for key in types_of(Config) if f"`{key}`" not in page] == []
