"""Factorisations whose item factors are started or guided by the plot."""
