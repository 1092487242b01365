"""Reading the dashboard's pages without a browser."""

import html
import re

from memglass.dashboard.access import Access
from memglass.dashboard.app import create_app
from memglass.dashboard.monitor import ROUNDS_BETWEEN_REPORTS, Monitor

TOKEN = "a-token-of-some-length"
LOOPBACK = Access.for_address("127.0.0.1", [], None)


class Page:
    def __init__(self, pool, access=LOOPBACK):
        self.monitor = Monitor(pool, 2)
        self.monitor.poll()
        app = create_app(self.monitor, access, None, 11280)
        app.testing = True
        self.browser = app.test_client()

    def poll_everything(self):
        for _ in range(ROUNDS_BETWEEN_REPORTS):
            self.monitor.poll()

    def source(self):
        response = self.browser.get("/")
        assert response.status_code == 200
        return response.text

    def panel(self, name):
        return words(re.search(rf'<(\w+) id="{name}".*?</\1>', self.source(), re.DOTALL)[0])

    def search(self, key):
        return self.browser.post("/key", data={"key": key}, follow_redirects=True)


def words(source):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())


def url_of(process):
    return process.wait_for_log(r"dashboard is at (\S+)\n")[1]


def race(reader, deleter, key):
    """Causes a `stale_fill`."""
    assert reader.ask(b"get " + key) == "END"
    assert deleter.ask(b"delete " + key) == "NOT_FOUND"
    reader.set(key, b"the-value")
