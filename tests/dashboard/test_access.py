"""Who is let in. Other addresses are tried in this process only, so nothing binds to one."""

import socket
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from click.testing import CliRunner

from dashboard.page import TOKEN, url_of
from memglass.commands import dashboard
from memglass.dashboard.access import Access


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:11280", 200),
        ("LOCALHOST.", 200),
        ("127.0.0.1:8000", 200),
        ("[::1]:11280", 200),
        ("rebound.example:11280", 421),
        ("localhost.rebound.example", 421),
        ("127.0.0.1.rebound.example", 421),
        ("192.0.2.1", 421),
    ],
)
def test_on_loopback_it_answers_to_its_own_names(make_page, server, host, status):
    browser = make_page(server).browser
    for path in ("/", "/key?key=k", "/static/page.css"):
        with browser.get(path, headers={"Host": host}) as response:
            assert response.status_code == status


@pytest.mark.parametrize(
    ("address", "names"),
    [("0.0.0.0", []), ("::", []), ("192.0.2.1", []), ("127.0.0.1", ["proxy.example"])],
)
def test_where_others_can_reach_it_a_token_is_made_up(make_page, server, address, names):
    access = Access.for_address(address, names, None)
    assert access.token != Access.for_address(address, names, None).token
    browser = make_page(server, access=access).browser
    for path in ("/", "/key?key=k", "/login", "/login?token=wrong", "/login?token=é", "/other"):
        response = browser.get(path)
        assert (response.status_code, access.token in response.text) == (401, False)

    cookie = browser.get(f"/login?token={access.token}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert browser.get("/").status_code == 200


def test_on_another_address_it_answers_to_addresses_and_given_names():
    access = Access.for_address("0.0.0.0", ["Cache.example"], TOKEN)
    assert all(map(access.answers_to, ["192.0.2.1:80", "cache.example", socket.gethostname()]))
    assert not any(map(access.answers_to, ["rebound.example", "", "a@cache.example"]))


@pytest.mark.parametrize(("destination", "status"), [("document", 200), ("image", 403)])
def test_another_site_can_only_link_to_it(make_page, server, destination, status):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
    assert make_page(server).browser.get("/key?key=k", headers=headers).status_code == status


@pytest.mark.parametrize("path", ["/", "/key?key=k", "/nowhere"])
def test_every_page_has_the_policy(make_page, server, path):
    policy = make_page(server).browser.get(path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")


def test_the_command_listens_on_loopback_and_heeds_a_token_file(run_dashboard, server, tmp_path):
    (file := tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    process = run_dashboard([server], "--token-file", file)
    url, opener = url_of(process), build_opener(ProxyHandler({}))
    assert url.startswith("http://127.0.0.1:")
    with pytest.raises(HTTPError, match="401"):
        opener.open(url)
    with opener.open(Request(url, headers={"Authorization": f"Bearer {TOKEN}"})) as response:
        assert server.location.encode() in response.read()
    assert TOKEN not in process.log


def test_a_server_ignores_the_tokens_variable(launch):
    assert launch(env={"MEMGLASS_DASHBOARD_TOKEN": TOKEN}).address


def test_a_port_in_use_is_named(run_dashboard, server):
    process = run_dashboard([server], "-p", server.address[1])
    assert process.popen.wait(30) == 1
    assert f"cannot listen on {server.location}: Address already in use" in process.log


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        ([], {"MEMGLASS_DASHBOARD_TOKEN": "short"}, "at least 16 characters"),
        (["--host", "https://cache.example"], {}, "--host takes a name or an address alone"),
        (["--listen", "127.0.0.1:80"], {}, "--listen takes a name or an address alone"),
    ],
)
def test_bad_options_are_refused(server, args, env, message):
    result = CliRunner().invoke(dashboard.command, ["-s", server.location, *args], env=env)
    assert (result.exit_code, message in result.output) == (2, True)


def test_without_the_extra_it_says_what_to_install(server, monkeypatch):
    monkeypatch.setitem(sys.modules, "waitress", None)
    result = CliRunner().invoke(dashboard.command, ["-s", server.location])
    assert (result.exit_code, "pip install 'memglass[dashboard]'" in result.output) == (1, True)
