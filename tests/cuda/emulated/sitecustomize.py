"""With this folder on PYTHONPATH, a new process gets the emulation that its parent built."""

from tests.cuda.driver import emulate

emulate()
