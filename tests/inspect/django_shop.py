"""A Django site that uses its cache soundly. Each process of it serves its own requests.

Arguments: the back end, the cache's address, the database's path, and the process's number. Process
0 only makes the tables and prints a login's cookie. The others read that from their input, and then
serve a round of requests for each further line.
"""

import sys
import time

import django
from django.conf import settings

backend, location, database, number = sys.argv[1:]
settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.sessions"],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": database}},
    CACHES={
        "default": {
            "BACKEND": f"django.core.cache.backends.memcached.{backend}",
            "LOCATION": location,
        }
    },
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    SESSION_ENGINE="django.contrib.sessions.backends.cached_db",
    SESSION_SAVE_EVERY_REQUEST=True,
    SESSION_COOKIE_AGE=100,
)
django.setup()

from django.core.cache import cache  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db.backends.signals import connection_created  # noqa: E402
from django.http import HttpResponse  # noqa: E402
from django.template import Context, Template  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import path  # noqa: E402
from django.views.decorators.cache import cache_page  # noqa: E402
from django.views.decorators.vary import vary_on_headers  # noqa: E402


def slowly():
    """Long enough for the processes to overlap, and different each time."""
    time.sleep(0.02)
    return f"{number} at {time.monotonic()}"


def log_in(request):
    request.session.cycle_key()
    request.session["user"] = number
    return HttpResponse()


def log_out(request):
    request.session.flush()
    return HttpResponse()


def account(request):
    return HttpResponse(request.session["user"] + slowly())


@cache_page(60)
@vary_on_headers("Accept-Language")
def catalogue(request):
    return HttpResponse(slowly())


def home(request):
    source = "{% load cache %}{% cache 60 sidebar %}{{ slowly }}{% endcache %}"
    offers = cache.get_or_set("offers", slowly, 60)
    return HttpResponse(Template(source).render(Context({"slowly": slowly})) + offers)


def search(request):
    """A rate limit, kept as django-ratelimit keeps it."""
    count = 1 if cache.add("rl:search", 1, 60) else cache.incr("rl:search")
    return HttpResponse(status=429 if count > 1000 else 200)


urlpatterns = [
    path(view.__name__, view) for view in (log_in, log_out, account, catalogue, home, search)
]
connection_created.connect(
    lambda connection, **_: connection.cursor().execute("PRAGMA synchronous = OFF"), weak=False
)


def serve_rounds():
    shared = Client()
    shared.cookies["sessionid"] = input()
    print("ready", flush=True)
    for round_number, _ in enumerate(sys.stdin):
        own = Client(headers={"Accept-Language": f"x-{round_number + int(number) % 2}"})
        for page in ("catalogue", "home", "log_in", "account", "search", "log_out"):
            assert own.get(f"/{page}").status_code == 200
        assert shared.get("/account").status_code == 200
        print("served", flush=True)


if number == "0":
    call_command("migrate", verbosity=0)
    print(Client().get("/log_in").cookies["sessionid"].value)
else:
    serve_rounds()
