"""The page in headless Chromium."""

import signal

import pytest
from selenium import webdriver

from dashboard.page import race, url_of
from support.process import free_port, program, wait_until

HOSTILE_KEYS = [
    "<img/src=x/onerror=document.title='broken'>",
    "\"'></a></code></pre><script>document.title='broken'</script>",
    "{{7*7}}&amp;#?=+/../",
    "W" * 250,
]
HOSTILE_WRITER = "<i>w</i>"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "no-proxy-server"):
        options.add_argument(f"--{flag}")
    # So that neither the page nor the browser itself can reach anything else.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        yield browser


def text(browser, selector="body"):
    """In one step, since a refresh may replace the element."""
    script = "return document.querySelector(arguments[0])?.innerText ?? ''"
    return browser.execute_script(script, selector)


def check_page_is_sound(browser):
    assert browser.title == "memglass"
    assert browser.find_elements("css selector", "main :is(img, script, i)") == []
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")
    assert browser.get_log("browser") == []  # It would name anything that the policy blocked.


def test_hostile_keys_stay_text_on_a_phone(browser, make_server, make_wire, run_dashboard):
    server = make_server(writers={HOSTILE_WRITER: ["127.0.0.1"]})
    for key in HOSTILE_KEYS:
        race(make_wire(server), make_wire(server), key.encode())
    url = url_of(run_dashboard([server]))
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)

    browser.get(url)
    check_page_is_sound(browser)
    script = "return [...document.querySelectorAll('#findings a')].map(a => [a.innerText, a.href])"
    links = dict(browser.execute_script(script))
    assert sorted(links) == sorted(HOSTILE_KEYS)
    for key, link in links.items():
        browser.get(link)
        assert (text(browser, "h1"), text(browser, ".event .by")) == (key, HOSTILE_WRITER)
        check_page_is_sound(browser)

    browser.find_element("name", "key").send_keys(HOSTILE_KEYS[0] + "\n")
    wait_until(lambda: text(browser, "h1") == HOSTILE_KEYS[0])


def test_an_open_page_follows_a_node_down_and_up(browser, server, launch, run_dashboard):
    mortal = launch("-p", port := free_port())
    dashboard = run_dashboard([server, mortal], "--interval", "0.1", "--host", "proxy.example")
    browser.get(url_of(dashboard))
    assert "token" not in browser.current_url
    browser.find_element("name", "key").send_keys("half typed")

    mortal.stop(signal.SIGKILL)
    wait_until(lambda: f"127.0.0.1:{port} is down" in text(browser))
    launch("-p", port)
    wait_until(lambda: "all answering" in text(browser))
    assert browser.find_element("name", "key").get_property("value") == "half typed"
    check_page_is_sound(browser)

    dashboard.stop()
    wait_until(lambda: "these figures are old" in text(browser))
    browser.get("about:blank")
    browser.get_log("browser")
