"""The libraries that are measured."""

from dataclasses import dataclass, field
from importlib.util import find_spec

PEER_CACHE: dict[str, int | str] = {"cache_size": 2000}  # MB


@dataclass(frozen=True)
class Contender:
    module: str
    dtype: str = "float64"
    params: dict[str, int | str] = field(default_factory=dict)
    warm_up_rows: int = 200
    is_baseline: bool = False

    def installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None


OURS, ONE_THREAD = "fastsvm", "fastsvm-1"
BASELINE = "baseline"  # another version of fastsvm, which is no peer
REFERENCE = "scikit-learn"
CONTENDERS = {
    OURS: Contender("fastsvm"),
    ONE_THREAD: Contender("fastsvm", params={"n_jobs": 1}),
    BASELINE: Contender("fastsvm", is_baseline=True),
    REFERENCE: Contender("sklearn.svm", params=PEER_CACHE),
    "intelex-64": Contender("sklearnex.svm", params=PEER_CACHE),
    "intelex-32": Contender("sklearnex.svm", "float32", PEER_CACHE),
}
# A warm-up must be large enough to need all the device code that the whole fit does.
GPU, TORCH = "fastsvm-gpu", "pytorch"
ON_A_GPU = {
    GPU: Contender("fastsvm", params={"device": "cuda"}, warm_up_rows=10_000),
    TORCH: Contender("bench.torch_svm", "float32"),
}
