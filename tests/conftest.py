import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from yolov1_cli.cli import main

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """real_data("BCCD") unpacks that archive once and returns its folder."""
    if "YOLOV1_TEST_DATA" not in os.environ:
        pytest.skip("YOLOV1_TEST_DATA is not set")
    archives = Path(os.environ["YOLOV1_TEST_DATA"])
    root = tmp_path_factory.mktemp("real")

    def unpack(name):
        if not (root / name).exists():
            shutil.unpack_archive(archives / f"{name}.tar.gz", root, filter="data")
        return root / name

    return unpack


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command in this process, in tmp_path. The result has code, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["yolov1", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=exit_.value.code, out=out, err=err)

    return run


@pytest.fixture
def data(tmp_path):
    """A tiny dataset that a test may change."""
    import tiny

    return tiny.write_dataset(tmp_path / "data")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A run that has learnt the tiny dataset, which lies beside it in `data`. Not to be changed."""
    import tiny

    from yolov1_cli import train

    root = tmp_path_factory.mktemp("trained")
    data = tiny.write_dataset(root / "data", (("train", 48), ("val", 9), ("test", 7)))
    return train(tiny.config(data, train_epochs=14, train_val_every=7, train_lr=0.01), root / "run", device="cpu").run
