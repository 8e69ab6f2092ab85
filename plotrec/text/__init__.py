"""Plots to features: the CNN, its layer kernels, TF-IDF and topics."""
