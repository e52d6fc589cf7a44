import re
from pathlib import Path

import pytest

from yolov1_cli import YoloError, load_config
from yolov1_cli.config import PAPER_LOSS, Config

ROOT = Path(__file__).parents[1]
CLEAN = "data:\n  train: no\ntrain:\n  lr: 1e-3\n  time: 1m30s\n  freeze: [layer1]\n  batch: auto\n"


@pytest.mark.parametrize("recipe", sorted(path.name for path in (ROOT / "configs").iterdir()))
def test_a_recipe_loads_from_any_folder_and_survives_saving(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config(recipe)
    Path("saved.yaml").write_text(config.to_yaml())
    assert load_config("saved.yaml").flat() == config.flat()


def test_a_local_file_wins_over_a_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("paper.yaml").write_text("train:\n  batch: 3\n")
    assert load_config("paper.yaml").train.batch == 3


@pytest.mark.parametrize("recipe", ["paper.yaml", "fast.yaml", "paper-resnet.yaml"])
def test_the_papers_recipes_use_the_papers_loss(recipe):
    assert load_config(recipe).loss.model_dump() == PAPER_LOSS.model_dump()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n\n").encode(),
        CLEAN.replace("auto", "Auto").replace("1m30s", "1M30S").encode(),
        f"# mine\n---\n{CLEAN}model:\n".encode(),
    ],
)
def test_a_config_as_people_save_it(saved, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(saved)
    config = load_config(tmp_path / "mine.yaml")
    assert (config.train.lr, config.train.time, config.train.freeze) == (0.001, 90, ("layer1",))
    assert (config.data.train, config.train.batch) == ("no", None)


@pytest.mark.parametrize(
    ("text", "mentions"),
    [
        ("train:\n  epocs: 3\n", "unknown setting 'epocs'. Did you mean 'epochs'"),
        ("train:\n  LR: 3\n", "Did you mean 'lr'"),
        ("epochs: 3\n", "'epochs' belongs under train"),
        ("train:\n  lr: 0,01\n", "train.lr: '0,01'"),
        ("train:\n  lr: nan\n", "train.lr"),
        ("train:\n  time: soon\n", "such as 90s"),
        ("train:\n  time: 1m\n  epochs: 2\n", "Keep one"),
        ("train:\n  lr: 1\n  lr: 2\n", "line 3"),
        ("train:\n\tlr: 1\n", "line 2"),
        ("train: images/train\nval: images/val\nnames: [a]\n", "--data"),
        ("- 1\n", "key: value"),
    ],
)
def test_a_mistake_names_the_file_and_the_place(text, mentions, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(YoloError, match=rf"mine\.yaml.*{re.escape(mentions)}"):
        load_config(tmp_path / "mine.yaml")


def test_either_length_replaces_the_recipes():
    config = load_config("paper.yaml", {"train.time": "10m"})
    assert (config.train.time, config.train.epochs) == (600, None)


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs" / "settings.md").read_text()
    assert sorted(re.findall(r"^\| `(\w+\.(?!yaml)\w+)`", manual, re.MULTILINE)) == sorted(Config().flat())
