"""`plotrec serve`."""

import gc
import socket
import sys
from typing import Annotated

from typer import Option

from corpora.errors import COMMAND_LINE, InputError, needing
from corpora.progress import SAMPLE_WARNING
from plotrec.cli import options


def serve(
    model: options.ModelFile,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[
        str, Option(help="Whoever can reach it can read users' ratings: there is no log-in.")
    ] = "127.0.0.1",
) -> None:
    """Answer over HTTP, with a page to try the model on. When the file is replaced, the new model takes over."""
    with needing("serve"):
        import uvicorn

        from plotrec.server.app import create_app
        from plotrec.server.served import ModelFile
    from plotrec.cli.display import note
    from plotrec.core.runtime import one_blas_thread
    from plotrec.server.guards import LOOPBACK_NAMES

    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio sets it only on sockets of its own making
    if (file := ModelFile(model)).served.health.generated:
        note(SAMPLE_WARNING)
    app = create_app(file, LOOPBACK_NAMES if host in LOOPBACK_NAMES else None)
    note(f"Serving {model} at http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/ until Ctrl-C.")
    COMMAND_LINE.set(None)  # a request's fields have Python's names
    gc.freeze()  # a full collection would walk all the libraries, while every request waits
    sys.setswitchinterval(0.001)  # the event loop waits this long for a busy thread, at each read and write
    with one_blas_thread():
        uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])
