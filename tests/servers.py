"""Stand-ins for the outside services, on loopback."""

import gzip
import hashlib
import io
import json
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pyoxigraph


@dataclass
class Reply:
    body: bytes | dict = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None


@dataclass
class Services:
    url: str = ""
    routes: dict = field(default_factory=dict)
    """By path: bytes, or a function from the request's fields to a `Reply`."""
    faults: dict = field(default_factory=dict)
    """By path: replies to give first."""
    requests: list = field(default_factory=list)

    def answer(self, path, fields, headers):
        self.requests.append((path, fields, headers))
        if self.faults.get(path):
            return self.faults[path].pop(0)
        route = self.routes.get(path)
        if route is None:
            return Reply(b"<html>Not found</html>", 404)
        if callable(route):
            return route(fields)
        start = int(headers.get("Range", "bytes=0-")[6:-1])
        return Reply(route[start:], 416 if start >= len(route) else 206 if start else 200)


@contextmanager
def serving():
    services = Services()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = urlsplit(self.path)
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            reply = services.answer(parts.path, dict(parse_qsl(parts.query) + parse_qsl(form)), dict(self.headers))
            body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(body), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body[: reply.cut_at] if self.command != "HEAD" else b"")

        do_POST = do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        services.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield services
        server.shutdown()


def zipped(folder, files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(f"{folder}/{name}", text)
    return content.getvalue()


def plot_list(plots):
    rule = "-" * 79
    records = (f"{rule}\nMV: {title}\n\nPL: {plot}\n\nBY: A. <a@example.org>\n\n" for title, plot in plots.items())
    return gzip.compress(f"PLOT SUMMARIES LIST\n===================\n\n{''.join(records)}{rule}\n".encode("latin-1"))


def checksums(files):
    return ",".join(f"{name}=sha256:{hashlib.sha256(content).hexdigest()}" for name, content in files.items())


def sparql_engine(articles, more=""):
    """A real SPARQL engine over a graph shaped like Wikidata's, from (IMDb id, wiki's language, title), and more
    Turtle."""
    triples = (
        f'<urn:film:{n}> <http://www.wikidata.org/prop/direct/P345> "{imdb_id}" . '
        f"<urn:page:{n}> <http://schema.org/about> <urn:film:{n}> ; "
        f"<http://schema.org/isPartOf> <https://{language}.wikipedia.org/> ; "
        f'<http://schema.org/name> "{title}"@{language} .'
        for n, (imdb_id, language, title) in enumerate(articles)
    )
    graph = pyoxigraph.Store()
    graph.load("\n".join([*triples, more]), pyoxigraph.RdfFormat.TURTLE)
    return lambda fields: Reply(graph.query(fields["query"]).serialize(format=pyoxigraph.QueryResultsFormat.JSON))
