"""The commands and settings of the systemd unit and the StatefulSet start a working server."""

import re
import shlex
import signal
from urllib.request import ProxyHandler, build_opener

import yaml

from memglass.config.values import MIB
from serve.helpers import EXAMPLES

ON_LOOPBACK = ["-l", "127.0.0.1", "-p", "0", "--metrics-host", "127.0.0.1", "--metrics-port", "0"]


def page(process, path):
    address = process.wait_for_log(r"metrics at (http://\S+)/metrics")[1]
    with build_opener(ProxyHandler({})).open(address + path) as reply:
        return reply.read().decode()


def has_room(wire, limit_mib):
    """For a live restart, as docs/operations.md reckons it."""
    return wire.stat("limit_maxbytes") / MIB * 1.25 + 96 <= int(limit_mib)


def test_the_systemd_unit(launch, make_wire, tmp_path):
    unit = (EXAMPLES / "memglass.service").read_text()
    command = re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1]
    _, *args = shlex.split(command.replace("${STATE_DIRECTORY}", str(tmp_path)))
    env = dict(re.findall("^Environment=(.*)=(.*)", unit, re.MULTILINE))
    env["MEMGLASS_SPILL_DIR"] = str(tmp_path)

    first = launch(*args, *ON_LOOPBACK, env=env)
    make_wire(first).set("k", "v")
    assert first.stop() == 0
    wire = make_wire(launch(*args, *ON_LOOPBACK, env=env))
    assert wire.get("k") == b"v"
    assert has_room(wire, re.search(r"MemoryMax=(\d+)M", unit)[1])


def test_the_stateful_set(launch, make_wire, tmp_path):
    objects = {
        it["kind"]: it for it in yaml.safe_load_all((EXAMPLES / "kubernetes.yml").read_text())
    }
    pod = objects["StatefulSet"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert objects["Service"]["spec"]["selector"] == pod["metadata"]["labels"]

    def mount(version, more=""):
        """As the kubelet does, through a link that it turns to each new version."""
        (tmp_path / version).mkdir()
        for name, text in objects["ConfigMap"]["data"].items():
            (tmp_path / version / name).write_text(text.replace('"/data', f'"{tmp_path}') + more)
        (tmp_path / "next").symlink_to(version)
        (tmp_path / "next").replace(tmp_path / "..data")

    mount("first")
    (tmp_path / "memglass.toml").symlink_to("..data/memglass.toml")
    args = [word.replace("/etc/memglass", str(tmp_path)) for word in container["args"]]
    server = launch(*args, *ON_LOOPBACK)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert page(server, container[probe]["httpGet"]["path"]) == "ok\n"
    wire = make_wire(server)
    assert has_room(wire, container["resources"]["limits"]["memory"].removesuffix("Mi"))

    mount("second", 'families.pages = ["page:*"]')
    server.popen.send_signal(signal.SIGHUP)
    server.wait_for(lambda: "pages" in wire.stats("families").values())
    assert server.stop() == 0
    assert (tmp_path / "snapshot").stat().st_size
