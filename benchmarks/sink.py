"""A local stand-in for LangSmith, in a process of its own, that counts the runs it is sent."""

import json
import re
import subprocess
import sys
from compression import zstd
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

INFO = {"version": "0.16.0", "instance_flags": {"zstd_compression_enabled": True}}
run_ids = set()


class Sink(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(len(run_ids) if self.path == "/count" else INFO)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "zstd":
            body = zstd.decompress(body)
        run_ids.update(re.findall(rb'name="post\.([0-9a-f-]{36})"', body))
        self.answer({})

    def answer(self, value):
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def running():
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def count(address):
    with urlopen(f"{address}/count") as reply:
        return json.load(reply)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    print(server.server_port, flush=True)
    server.serve_forever()
