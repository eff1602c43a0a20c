import os
import shutil
import sysconfig

import pytest

from fastsvm._cli import main


@pytest.fixture
def fastsvm(capfd, tmp_path, monkeypatch):
    """Runs a command in this process, in a scratch folder. Gives its output, or else its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)

    def run(line, fails=False):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        out, error = capfd.readouterr()
        assert bool(status) == fails, error
        assert not fails or error.count("\n") == 1, error
        return error if fails else out + error

    return run


@pytest.fixture
def guide(data_folder, tmp_path):
    """Puts the files of LIBSVM's guide in the scratch folder."""
    shutil.copytree(data_folder / "libsvm", tmp_path, dirs_exist_ok=True)
