"""The pages, and the checks that every request passes first."""

from flask import Flask, Response, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from memglass.dashboard import templating
from memglass.dashboard.access import Access
from memglass.dashboard.monitor import Monitor
from memglass.dashboard.search import BadKey, search

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(monitor: Monitor, access: Access, title: str | None, port: int) -> Flask:
    app = Flask(__name__)
    templating.equip(app.jinja_env)
    app.jinja_env.globals.update(title=title, interval=monitor.interval)
    # Browsers share a host's cookies between its ports.
    guard(app, access, cookie=f"memglass_token_{port}")

    @app.get("/")
    def overview() -> ResponseReturnValue:
        return render_template("overview.html", overview=monitor.overview)

    @app.route("/key", methods=["GET", "POST"])
    def key() -> ResponseReturnValue:
        typed = request.values.get("key", "").strip()
        try:
            found = search(monitor.overview, typed)
        except BadKey as error:
            abort(400, str(error))
        # Only a key that is no secret goes into the address bar, and the browser's history.
        if request.method == "POST" and not found.is_hidden:
            return redirect(url_for("key", key=typed), 303)
        return render_template("key.html", search=found, several=len(monitor.overview.nodes) > 1)

    @app.errorhandler(HTTPException)
    def refusal(error: HTTPException) -> ResponseReturnValue:
        return render_template("refusal.html", error=error), error.code or 500

    return app


def guard(app: Flask, access: Access, cookie: str) -> None:
    @app.before_request
    def check_origin() -> ResponseReturnValue | None:
        if not access.answers_to(request.headers.get("Host", "")):
            words = "This dashboard does not answer to that name. Add it with --host."
            return Response(words, 421, mimetype="text/plain")
        # Another site may link here, but not have its visitors' browsers query the nodes.
        is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign and request.headers.get("Sec-Fetch-Dest") != "document":
            return Response("Other sites cannot load this page.", 403, mimetype="text/plain")
        return None

    @app.before_request
    def check_token() -> ResponseReturnValue | None:
        if access.token is None or request.endpoint in ("static", "log_in"):
            return None
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if any(map(access.accepts, [bearer, request.cookies.get(cookie, "")])):
            return None
        return ask_for_token(is_wrong=False)

    @app.route("/login", methods=["GET", "POST"])
    def log_in() -> ResponseReturnValue:
        offered = request.values.get("token", "").strip()
        if not access.accepts(offered):
            return ask_for_token(is_wrong=bool(offered))
        response = redirect(url_for("overview"), 303)
        if access.token:
            response.set_cookie(cookie, access.token, httponly=True, samesite="Lax")
        return response

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response


def ask_for_token(is_wrong: bool) -> ResponseReturnValue:
    return render_template("login.html", is_wrong=is_wrong), 401, {"WWW-Authenticate": "Bearer"}
