"""Linear SVMs against their peers: `python -m bench.linear --help`."""
