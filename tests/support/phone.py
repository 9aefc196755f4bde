"""A service on loopback that alerts are sent to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Phone(HTTPServer):
    """Where Apprise's json:// messages arrive."""

    def __init__(self):
        self.messages, self.takes, phone = [], lambda _: True, self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                taken = phone.takes(message)
                phone.messages += [message] * taken
                self.send_response(200 if taken else 500)
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
