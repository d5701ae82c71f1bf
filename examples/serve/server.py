"""Answer each request with the model's name and this instance's."""

import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = os.environ["MODEL"]
if not MODEL.startswith("v"):
    raise SystemExit(f"there is no model {MODEL}")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = f"{MODEL} {os.environ['YARNCTL_INSTANCE']}\n".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


ThreadingHTTPServer((os.environ["YARNCTL_ADDRESS"], int(os.environ["YARNCTL_PORT_HTTP"])), Handler).serve_forever()
