"""Support vector machines: each states its problems for the one solver."""
