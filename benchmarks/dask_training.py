"""`train` on a real Dask scheduler with four capped workers on loopback, against the same fit in one process."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import duckdb
import numpy as np
import psutil
from distributed import Client
from figures import DAY, Blocks, load, table
from timing import measure

import plotrec
from corpora.logs import events_of
from plotrec.evaluation.list_metrics import score_lists

WORKERS, PARTS = 4, 16
CAP_MB = 1900  # Dask pauses a worker at 80% of this, and counts the 400 MB of libraries that torch's CUDA build maps
HELD_OUT_DAYS, HELD_OUT_SHARE = 60, 0.02


@contextmanager
def cluster(folder: Path):
    """Nannies kill a worker that passes its cap, and start another for one that dies."""
    dask, file = (sys.executable, "-m", "dask"), folder / "scheduler.json"
    common = f"--scheduler-file={file}", "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    sizes = f"--nworkers={WORKERS}", "--nthreads=1", f"--memory-limit={CAP_MB}MiB", f"--local-directory={folder}"
    with (folder / "cluster.log").open("a") as log:
        processes = [
            subprocess.Popen([*dask, *own, *common], stderr=log)
            for own in (["scheduler", "--port=0"], ["worker", *sizes])
        ]
    try:
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(WORKERS)
            yield client, processes[0].pid
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()
        file.unlink(missing_ok=True)


def _peak_mb(pid: int | str = "self") -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def fit(folder: str, items: str, plots: str, address: str, victim: str) -> None:
    """In a process of its own. It notes the bytes that have crossed loopback at each sweep."""
    crossed = []

    def watch(stage: str, done: int, total: int) -> None:
        if stage == "Factors":
            crossed.append(psutil.net_io_counters(pernic=True)["lo"].bytes_sent)
            if victim and done == total // 2:
                psutil.Process(int(victim)).kill()

    with plotrec.connect(address) if address else nullcontext() as workers:
        data = plotrec.load(Path(folder, "log"), items=items, plots=plots, workers=workers)
        plotrec.train(data, progress=watch).save(Path(folder, "model"))
    Path(folder, "notes.json").write_text(json.dumps({"sweep": np.median(np.diff(crossed))}))


def dask_training(source: Path) -> Blocks:
    """The log's last days are held out for lists, and a few of the earlier ratings for the error."""
    data, rows = load(source, "ml-10m-like"), {}
    is_future = data.events.times > data.time_span[1] - HELD_OUT_DAYS * DAY
    is_held = ~is_future & (np.random.default_rng(0).random(len(is_future)) < HELD_OUT_SHARE)
    train, held = data.take(~is_future & ~is_held), data.to_frame(data.events.take(is_held))
    future = data.to_frame(data.events.take(is_future & (train.user_counts[data.events.users] > 0)))
    with tempfile.TemporaryDirectory() as scratch:
        folder, log = (
            Path(scratch),
            train.to_frame().astype({"user": int, "item": int}).sort_values("timestamp", kind="stable"),
        )
        (folder / "log").mkdir()
        for number, part in enumerate(np.array_split(np.arange(len(log)), PARTS)):
            duckdb.from_df(log.iloc[part]).write_parquet(str(folder / f"log/part-{number}.parquet"))

        def run(label: str, address: str = "", victim: object = "") -> dict:
            files = source / "ml-10m-like/movies.dat", source / "plots/imdb.csv"
            with tempfile.TemporaryDirectory() as home:  # so that the encoder reads every text
                cost = measure(sys.executable, __file__, folder, *files, address, victim, PLOTREC_HOME=home)
            model, notes = plotrec.Recommender.load(folder / "model"), json.loads((folder / "notes.json").read_text())
            lists = score_lists(model, events_of(future, model.users.ids, model.items.ids), model.scale.relevant, None)
            rows[label] = {
                "RMSE": np.sqrt(np.mean(np.square(model.predict(held)["prediction"] - held["rating"]))),
                "NDCG@10": lists.means["ndcg"],
                "Seconds": f"{cost.seconds:.0f}",
                "Peak MB: `train`": f"{cost.megabytes:,.0f}",
            }
            print(label, rows[label], notes, flush=True)
            return notes

        run("One process")
        for label, kills in (("Four workers", False), ("The same, with one killed", True)):
            with cluster(folder) as (client, scheduler):
                first = client.run(lambda: psutil.Process().pid)
                notes = run(label, client.scheduler.address, min(first.values()) if kills else "")
                last = client.run(lambda: psutil.Process().pid)
                if len(first.keys() - last.keys()) != kills:
                    raise RuntimeError(f"A worker passed its cap:\n{(folder / 'cluster.log').read_text()[-3000:]}")
                rows[label] |= {
                    "A worker": f"{max(map(_peak_mb, last.values())):,.0f}",
                    "The scheduler": f"{_peak_mb(scheduler):,.0f}",
                }
    each = notes["sweep"] / sum(train.shape)
    yield (
        "dask",
        f"{table('Fit', rows)}\nEach worker is capped at {CAP_MB:,} MB. A sweep moves {notes['sweep'] / 1e6:.0f} MB: "
        f"{each:,.0f} bytes for each of the {sum(train.shape):,} users and items, and none for an event.",
    )


if __name__ == "__main__":
    fit(*sys.argv[1:])
