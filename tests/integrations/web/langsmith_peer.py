"""Calls the service at the given address with LangSmith's SDK, and answers that service's call back."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import langsmith
import requests

client = langsmith.Client()


@langsmith.traceable(client=client)
def callee():
    return "done"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with langsmith.tracing_context(parent=dict(self.headers), client=client):
            body = callee().encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


@langsmith.traceable(client=client, tags=["peer"], metadata={"tenant": "açme, inc", "plan": "gold"})
def caller(url):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        back = f"http://127.0.0.1:{server.server_port}"
        return requests.get(f"{url}/?{back}", headers=langsmith.get_current_run_tree().to_headers()).text


print(caller(sys.argv[1]))
client.flush()
