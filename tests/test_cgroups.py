"""Control groups, from mock-ups of /proc/self and /sys/fs/cgroup."""

import pytest

from fastsvm import _cgroups, _resources


def limits(folder, groups, mounts, files):
    lines = [f"1 0 8:1 / {folder} rw - ext4 /dev/caf\udce9 rw"]
    lines += [
        f"2 1 0:9 {top} {folder}/{point} rw shared:4 - {kind} none rw,{options}"
        for top, point, kind, options in mounts
    ]
    for name, text in {"cgroup": groups, "mountinfo": "\n".join(lines), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n", errors="surrogateescape")
    return _cgroups.core_limits(folder), _cgroups.memory_limits(folder)


def test_version_2_and_every_ancestor(tmp_path):
    files = {
        "fs/pod/box/job/cpu.max": "max 100000",
        "fs/pod/box/job/memory.max": "max",
        "fs/pod/box/cpu.max": "250000 100000",
        "fs/pod/cpu.max": "5000 50000",
        "fs/pod/memory.max": "200",
        "fs/other/memory.max": "1",
    }
    mounts = [("/", "fs", "cgroup2", "nsdelegate")]
    assert limits(tmp_path, "0::/pod/box/job", mounts, files) == ([3, 1], [200])


def test_version_1_with_controllers_that_share_a_mount(tmp_path):
    groups = "5:cpuset:/other\n4:cpu,cpuacct:/slurm/job\n3:memory:/job\n0::/"
    mounts = [("/", name, "cgroup", name) for name in ("cpuset", "cpu,cpuacct", "memory")]
    files = {"memory/job/memory.limit_in_bytes": "300", "memory/memory.limit_in_bytes": "900"}
    for group, quota in ("slurm/job", -1), ("slurm", 400), ("other", 100):
        files[f"cpu,cpuacct/{group}/cpu.cfs_quota_us"] = str(quota)
        files[f"cpu,cpuacct/{group}/cpu.cfs_period_us"] = "100"
    assert limits(tmp_path, groups, mounts, files) == ([4], [300, 900])


@pytest.mark.parametrize(("group", "expected"), [(r"/a\x2db/job", [100, 500]), ("/moved", [500])])
def test_a_container_that_mounts_only_its_own_part(tmp_path, group, expected):
    mounts = [(r"/a\134x2db", r"my\040fs", "cgroup", "memory")]
    files = {"my fs/job/memory.limit_in_bytes": "100", "my fs/memory.limit_in_bytes": "500"}
    assert limits(tmp_path, f"3:memory:{group}", mounts, files) == ([], expected)


def test_a_system_without_them_has_no_limits(tmp_path):
    assert _cgroups.core_limits(tmp_path) == _cgroups.memory_limits(tmp_path) == []


def test_the_tightest_quota_limits_the_cores(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr(_cgroups, "core_limits", lambda: [12, 3])
    assert _resources._cores_under.__wrapped__(0, 0) == 3
