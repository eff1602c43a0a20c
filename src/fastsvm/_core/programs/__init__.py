"""Compiled kernels: their graphs, their inputs, and rewrites of them that keep more digits."""
