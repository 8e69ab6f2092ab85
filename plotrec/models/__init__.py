"""One file a model, built from `plotrec.text` and `plotrec.solvers`."""
