"""The choice of a compiler and the cache of its cubins, with stand-ins for NVRTC."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from fastsvm import _nvrtc

TWELVE, THIRTEEN = _nvrtc._WHEELS[12], _nvrtc._WHEELS[13]


class StandIn(_nvrtc.Compiler):
    def __init__(self, version, architectures=(80, 90)):
        self.version, self.architectures, self.compilations = version, architectures, 0

    def compile(self, source, architecture):
        self.compilations += 1
        return _nvrtc.Compiled(f"{source} {architecture} {self}".encode() * 99, "")


@pytest.fixture
def installed(monkeypatch, tmp_path):
    """Compilers by the paths of their libraries."""
    compilers = {}

    def load(name):
        if str(name) not in compilers:
            raise OSError(f"{name}: cannot open shared object file")
        return compilers[str(name)]

    monkeypatch.setattr(_nvrtc, "_loaded", load)
    monkeypatch.setenv("FASTSVM_CUDA_CACHE", str(tmp_path / "new" / "cache"))
    return compilers


@pytest.fixture
def cache(installed):
    compiler = installed[TWELVE.name] = StandIn((12, 4))
    whole = StandIn((12, 4)).compile("a", 90).code
    folder = Path(os.environ["FASTSVM_CUDA_CACHE"])
    return SimpleNamespace(compiler=compiler, whole=whole, folder=folder)


def test_without_a_compiler_the_error_names_the_extra(installed):
    with pytest.raises(RuntimeError, match=r"NVRTC is missing.*fastsvm\[cuda\]"):
        _nvrtc.check(90, 13000)


def test_the_oldest_compiler_that_knows_the_card_is_chosen(installed, tmp_path, monkeypatch):
    (wheel := tmp_path / THIRTEEN).parent.mkdir(parents=True)
    wheel.touch()
    monkeypatch.syspath_prepend(tmp_path)
    installed[str(wheel)] = StandIn((13, 1), (90, 120))
    installed[THIRTEEN.name] = StandIn((13, 0), (90, 120))
    assert _nvrtc.compiler_for(90).version == (13, 1)
    _nvrtc.check(90, 13000)
    with pytest.raises(RuntimeError, match=r"CUDA 12, and cannot load what NVRTC 13\.1.*NVRTC 12"):
        _nvrtc.check(90, 12080)

    installed[TWELVE.name] = StandIn((12, 4), (70, 90))
    assert [_nvrtc.compiler_for(card).version for card in (90, 120)] == [(12, 4), (13, 1)]
    _nvrtc.check(90, 12000)
    with pytest.raises(RuntimeError, match=r"CUDA 11.*Upgrade the driver\.$"):
        _nvrtc.check(90, 11080)
    with pytest.raises(RuntimeError, match=r"NVRTC 12\.4 and .* for this GPU \(sm_35\)"):
        _nvrtc.check(35, 13000)


def test_a_cubin_is_compiled_once_for_all_that_it_depends_on(cache, monkeypatch):
    def count_after(*request):
        assert _nvrtc.cubin_of(*request) == _nvrtc.cubin_of(*request)
        return cache.compiler.compilations

    assert [count_after(*it) for it in [("a", 90), ("b", 90), ("a", 80), ("a", 90)]] == [1, 2, 3, 3]
    assert _nvrtc.cubin_of("a", 90) == cache.whole
    cache.compiler.version = 12, 5
    assert count_after("a", 90) == 4
    monkeypatch.setattr(_nvrtc, "OPTIONS", ("-G",))
    assert count_after("a", 90) == len(list(cache.folder.iterdir())) == 5


@pytest.mark.parametrize("damage", ["empty", "cut", "changed", "swapped"])
def test_a_damaged_cubin_is_replaced(cache, damage):
    _nvrtc.cubin_of("b", 90)
    (other,) = cache.folder.iterdir()
    _nvrtc.cubin_of("a", 90)
    (file,) = set(cache.folder.iterdir()) - {other}
    good = file.read_bytes()
    versions = {"empty": b"", "cut": good[:-1], "changed": good[:-1] + b"?"}
    file.write_bytes(versions.get(damage, other.read_bytes()))
    assert _nvrtc.cubin_of("a", 90) == cache.whole
    assert file.read_bytes() == good


def test_a_cache_that_cannot_be_made_is_done_without(cache):
    cache.folder.parent.touch()
    assert _nvrtc.cubin_of("a", 90) == cache.whole


def test_a_full_disk_leaves_no_part_of_a_file(cache):
    resource = pytest.importorskip("resource", reason="Windows has no limit on the size of files")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        cubin = _nvrtc.cubin_of("a", 90)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (cubin, list(cache.folder.iterdir())) == (cache.whole, [])


def test_writers_may_race(cache):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(_nvrtc.cubin_of, ["a"] * 32, [90] * 32)) == {cache.whole}
    assert len(list(cache.folder.iterdir())) == 1


def test_the_default_folder_is_the_users(cache, monkeypatch, tmp_path):
    monkeypatch.delenv("FASTSVM_CUDA_CACHE")
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    for caches in "", tmp_path / "elsewhere":
        monkeypatch.setenv("XDG_CACHE_HOME", str(caches))
        _nvrtc.cubin_of("a", 90)
        assert len(list((caches or tmp_path / ".cache").glob("fastsvm/*.cubin"))) == 1
