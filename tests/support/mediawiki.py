"""A new wiki in a folder, under PHP's own web server, and its users."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote, urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

from support.frameworks import require_php
from support.process import Process, free_port, unavailable

MEDIAWIKI = Path(os.environ.get("MW_INSTALL_PATH", "/usr/share/mediawiki"))
PASSWORD = "a password for tests"


def serve(folder, settings, cleanup):
    """Installs the wiki, adds `settings` to its LocalSettings.php, and returns its URL."""
    require_php("intl", "mbstring", "pdo_sqlite", "xml")
    if not MEDIAWIKI.exists():
        unavailable("MediaWiki is not installed")
    port, local_settings = free_port(), folder / "LocalSettings.php"
    url, env = f"http://127.0.0.1:{port}", {"MW_CONFIG_FILE": str(local_settings)}
    options = {"dbtype": "sqlite", "dbname": "wiki", "dbpath": folder, "confpath": folder}
    options |= {"server": url, "pass": PASSWORD, "skins": "Vector"}
    install = ["php", MEDIAWIKI / "maintenance" / "install.php", "--scriptpath", ""]
    install += [*(f"--{name}={value}" for name, value in options.items()), "Wiki", "Admin"]
    subprocess.run(install, env=os.environ | env, check=True, timeout=100)
    with local_settings.open("a") as file:
        file.write(f"$wgCacheDirectory = '{folder}';\n{settings}")
    web = Process(["php", "-S", f"127.0.0.1:{port}", "-t", MEDIAWIKI], env)
    cleanup.enter_context(web).wait_for_listener(("127.0.0.1", port))
    return url


class Visitor:
    def __init__(self, url):
        self.url, self.cookies = url, HTTPCookieProcessor()
        self.browser = build_opener(self.cookies, ProxyHandler({}))

    @property
    def cookie(self):
        return next(it.value for it in self.cookies.cookiejar if it.name == "wiki_session")

    def log_in(self):
        self.call("login", lgname="Admin", lgpassword=PASSWORD, lgtoken=self.token("login"))

    def edit(self, title, text):
        """Fails if the login has been lost."""
        self.call("edit", title=title, text=text, token=self.token("csrf"), **{"assert": "user"})

    def read(self, title):
        with self.browser.open(f"{self.url}/index.php?title={quote(title)}", timeout=60) as page:
            return page.read().decode()

    def token(self, kind):
        return self.call("query", meta="tokens", type=kind)["tokens"][f"{kind}token"]

    def call(self, action, **fields):
        form = urlencode(fields | {"action": action, "format": "json"}).encode()
        with self.browser.open(f"{self.url}/api.php", form, timeout=60) as response:
            answer = json.load(response)
        assert action in answer, answer
        return answer[action]
