"""The shop that test_advice.py describes, on Django with REST framework and django-cachalot."""

import os
import socket
import sys
from contextvars import ContextVar
from functools import partial

import django
from django.conf import settings
from django.core.cache import cache
from django.core.cache.backends.memcached import PyMemcacheCache
from django.core.management import call_command
from django.core.servers import basehttp
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import JsonResponse
from django.urls import path

pause_port = ContextVar("pause_port")


def pause():
    if port := pause_port.get(None):
        with socket.create_connection(("127.0.0.1", int(port))) as test:
            test.recv(1)


class PausingCache(PyMemcacheCache):
    """Django reads a login again just before it saves it, so a view is too early for a pause."""

    def set(self, *args, **kwargs):
        pause()
        return super().set(*args, **kwargs)

    def add(self, *args, **kwargs):
        pause()
        return super().add(*args, **kwargs)

    def set_many(self, *args, **kwargs):
        pause()
        return super().set_many(*args, **kwargs)


settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    CACHES={
        "default": {
            "BACKEND": "__main__.PausingCache",
            "LOCATION": f"127.0.0.1:{os.environ['CACHE_PORT']}",
            "OPTIONS": {"no_delay": True},
        }
    },
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": os.environ["DATABASE"]}},
    DEBUG=True,  # So that queries are counted.
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "cachalot"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    REST_FRAMEWORK={
        "DEFAULT_THROTTLE_CLASSES": ["rest_framework.throttling.AnonRateThrottle"],
        "DEFAULT_THROTTLE_RATES": {"anon": f"{os.environ['CALL_LIMIT']}/hour"},
    },
    ROOT_URLCONF=__name__,
    SECRET_KEY="test",
    SESSION_ENGINE="django.contrib.sessions.backends.cache",
)
django.setup()

from django.contrib import auth  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from rest_framework.decorators import api_view  # noqa: E402


class Product(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "auth"  # cachalot follows only the tables of installed applications.
        db_table = "products"
        managed = False


def login(request, id):
    auth.login(request, User.objects.get(id=id))
    return JsonResponse({"user": request.user.id})


def account(request):
    request.session["seen"] = os.urandom(8).hex()
    return JsonResponse({"user": request.user.id})


@api_view()
def api(_request):
    return JsonResponse({})


def show(_request, ids, name_of):
    names = [name_of(id) for id in ids.split(",")]
    return JsonResponse({"names": names, "queries": len(connection.queries)})


def cached_by_hand(id, key=None):
    query = Product.objects.raw("SELECT * FROM products WHERE id = %s", [id])
    return cache.get_or_set(key or f"product:{id}", lambda: query[0].name, 3600)


def cached_by_cachalot(id):
    return Product.objects.get(id=id).name


def rename(_request, id, name):
    Product.objects.filter(id=id).update(name=name)
    cache.delete(f"product:{id}")
    return JsonResponse({})


def export(_request, first, count):
    for number in range(first, first + count):
        cache.set(f"export:{number}", os.urandom(30_000), 3600)
    return JsonResponse({})


urlpatterns = [
    path("login/<int:id>", login),
    path("account", account),
    path("api", api),
    path("products/<ids>", show, {"name_of": cached_by_hand}),
    path("listings/<ids>", show, {"name_of": cached_by_cachalot}),
    path("settings", show, {"ids": "1", "name_of": partial(cached_by_hand, key="site_settings")}),
    path("rename/<int:id>/<name>", rename),
    path("export/<int:first>/<int:count>", export),
]
handler = get_wsgi_application()


def application(environ, start_response):
    pause_port.set(environ.get("HTTP_PAUSE"))
    return handler(environ, start_response)


call_command("migrate", verbosity=0)
with connection.cursor() as cursor:
    ids = [id for (id,) in cursor.execute("SELECT id FROM users")]
User.objects.bulk_create(User(id=id, username=f"user{id}") for id in ids)
basehttp.run("127.0.0.1", int(sys.argv[1]), application, threading=True)
