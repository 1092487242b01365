"""A Django site on the settings in the file that is named. It prints what it saw, as JSON."""

import json
import runpy
import sys

import django
from django.conf import settings
from django.core.cache import cache, caches
from django.core.management import call_command
from django.http import HttpResponse
from django.template import Context, Template
from django.test import Client
from django.urls import path
from django.views.decorators.cache import cache_page

VISITORS = 40
DESCRIPTION = "An oak chair. " * 1000

settings.configure(
    ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.sessions"],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="test",
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
    TIME_ZONE="UTC",
    **{name: value for name, value in runpy.run_path(sys.argv[1]).items() if name.isupper()},
)
django.setup()
call_command("migrate", verbosity=0)


def product(request, number):
    request.session["visits"] = request.session.get("visits", 0) + 1
    cache.get_or_set(f"product:{number}", DESCRIPTION, timeout=None)
    sidebar = Template("{% load cache %}{% cache 600 sidebar number %}Offers{% endcache %}")
    sidebar.render(Context({"number": number}))
    return HttpResponse(request.session["visits"])


@cache_page(600)
def article(request, number):
    return HttpResponse(f"Article {number}")


urlpatterns = [path("products/<int:number>", product), path("articles/<int:number>", article)]


def visit(number):
    browser = Client()
    for _ in range(3):
        browser.get(f"/articles/{number}")
        response = browser.get(f"/products/{number}")
    return {"cookie": browser.cookies["sessionid"].value, "visits": int(response.content)}


def load_while_it_changes():
    caches.create_connection("default").delete("product:1001")
    return "old"


visitors = [visit(number) for number in range(1, VISITORS + 1)]
cache.get_or_set("product:1001", load_while_it_changes)
fills = [cache.get("product:1001")]
cache.get_or_set("product:1001", "new")
fills.append(cache.get("product:1001"))
print(json.dumps({"visitors": visitors, "fills": fills}))
