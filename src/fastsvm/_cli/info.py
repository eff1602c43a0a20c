"""`fastsvm info`."""

from argparse import Namespace

from fastsvm._config import show_config


def run(options: Namespace) -> None:
    show_config()
