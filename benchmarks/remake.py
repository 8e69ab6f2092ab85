"""Measures every figure in the docs with today's code, and writes it between its marks there. For Linux.

python benchmarks/remake.py DATA_FOLDER [BENCHMARK ...]

Run nothing beside it, as some figures are times. One benchmark that fails does not stop the others.
"""

import sys
import time
import traceback
from pathlib import Path

import clusters
import dask_training
import interfaces
import list_peers
import lists
import manual
import models
import new_items
import peers
import plot_list
import ratings
import scaling
import serving
import text_search
import updates
from figures import write_block

BENCHMARKS = {
    benchmark.__name__.replace("_", "-"): benchmark
    for benchmark in (
        interfaces.interfaces,
        serving.serving,
        clusters.clusters,
        plot_list.plot_list,
        peers.peers_1m,
        peers.peers_10m,
        peers.peers_convmf,
        list_peers.peers_next,
        list_peers.peers_weeks,
        list_peers.peers_new,
        list_peers.top_ten,
        scaling.scaling,
        dask_training.dask_training,
        updates.month,
        models.all_models,
        ratings.ml_1m,
        ratings.other_data,
        ratings.intervals,
        new_items.ablations,
        new_items.in_time,
        new_items.citeulike,
        text_search.search,
        lists.lists,
        models.leave_one_out,
        updates.after_add,
        plot_list.title_matching,
        # These rest on the figures above, or need none.
        models.claims,
        manual.readme,
        manual.page,
        manual.api,
    )
}


def main(folder: str, *names: str) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
    failed = []
    for name in names or BENCHMARKS:
        started = time.perf_counter()
        try:
            for block, text in BENCHMARKS[name](Path(folder).resolve()):
                print(text, flush=True)
                write_block(block, text)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"{name}: {time.perf_counter() - started:.0f} s\n", flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
