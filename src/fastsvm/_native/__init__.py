"""The compiled core, and the types that it takes and gives."""

from fastsvm._native._core import *  # noqa: F403
from fastsvm._native._types import *  # noqa: F403
