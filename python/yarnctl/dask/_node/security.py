"""TLS for Dask's traffic, and a secret for its dashboards."""

from __future__ import annotations

import hmac
import os
from typing import Any

from distributed import Security
from distributed.node import ServerNode
from tornado import httputil, routing, web

# How the dashboards' secret reaches the processes that a nanny starts.
SECRET_VARIABLE = "YARNCTL_DASK_SECRET"


def make_security(certificate: str, key: str) -> Security:
    """Dask's TLS rests on the application's own key: whoever holds that can run code in it anyway."""
    settings = {"tls_ca_file": certificate}
    for role in ("client", "scheduler", "worker"):
        settings.update({f"tls_{role}_cert": certificate, f"tls_{role}_key": key})
    return Security(require_encryption=True, **settings)


def dashboard_secret(app_id: str, key: str) -> str:
    """Whoever holds the application's key can work this out, so it is stored nowhere."""
    return hmac.new(key.encode(), f"dask dashboard of {app_id}".encode(), "sha256").hexdigest()[:32]


class _SecretRouter(routing.Router):
    """Passes on requests whose path begins with the secret, without it. A cookie would go to other users' ports too."""

    def __init__(self, application: web.Application, secret: str) -> None:
        self._application = application
        self._prefix = "/" + secret
        self._refusal = web.Application([(".*", web.ErrorHandler, {"status_code": 403})])

    def find_handler(self, request: httputil.HTTPServerRequest, **options: Any) -> httputil.HTTPMessageDelegate:
        given, rest = request.path[: len(self._prefix)], request.path[len(self._prefix) :]
        if not hmac.compare_digest(given.encode(), self._prefix.encode()):
            return self._refusal.find_handler(request)
        if rest in ("", "/"):  # Dask's own redirect would drop the secret
            home = {"url": "status" if rest else f".{self._prefix}/status", "permanent": False}
            return web.Application([(".*", web.RedirectHandler, home)]).find_handler(request)
        request.path, request.uri = rest, (request.uri or "").removeprefix(self._prefix)
        return self._application.find_handler(request, **options)


def guard_dashboard(server: ServerNode, secret: str) -> None:
    """Put all of a server's HTTP routes behind the secret. Call it before the event loop next runs."""
    server.http_server.request_callback = _SecretRouter(server.http_application, secret)


def guard_every_dashboard() -> None:
    """A worker opens its HTTP port deep inside its start, and the user chooses its class, so there is no other hook."""
    start = ServerNode.start_http_server
    secret = os.environ[SECRET_VARIABLE]

    def start_guarded(server: ServerNode, *arguments: Any, **options: Any) -> None:
        start(server, *arguments, **options)
        guard_dashboard(server, secret)

    ServerNode.start_http_server = start_guarded
