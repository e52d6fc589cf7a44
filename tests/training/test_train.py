import json
import os
import shutil
from pathlib import Path

import pytest
import timm
import tiny
import torch
from safetensors.torch import load_file

from yolov1_cli import Detector, YoloError, convert_annotations, evaluate, load_config, resume, runs, train
from yolov1_cli.config import TrainConfig
from yolov1_cli.model.pretrained import TimmBackbone
from yolov1_cli.training import clock, trainer
from yolov1_cli.training.optimizer import _orthogonalise, learning_rate


def test_it_learns_and_leaves_a_whole_run_folder(trained):
    names = {path.name for path in trained.iterdir()} - {".lock"}
    assert names == {
        "config.yaml",
        "metrics.jsonl",
        "best.safetensors",
        "last.safetensors",
        "state.pt",
        "report.html",
        "images.json",
    }
    history = tiny.rows(trained)
    assert [row["epoch"] for row in history] == list(range(1, 15))
    assert [row["epoch"] for row in history if "map" in row] == [7, 14]
    assert history[-1]["loss"] < history[0]["loss"] / 2
    assert history[-1]["map"]["voc12"] > 0.8


def test_the_saved_config_repeats_the_run(data, tmp_path):
    first = train(tiny.config(data, train_batch=None, train_val_every=None), tmp_path / "first").run
    tiny.assert_same_result(first, train(load_config(first / "config.yaml"), tmp_path / "again").run)


def test_workers_and_kept_images_do_not_change_the_result(data, tmp_path):
    alone = train(tiny.config(data, data_memory_gb=0), tmp_path / "alone").run
    tiny.assert_same_result(alone, train(tiny.config(data, train_workers=2), tmp_path / "workers").run)


def test_the_three_formats_train_to_the_same_weights_and_score(data, tmp_path):
    runs = [train(tiny.config(data, train_epochs=1), tmp_path / "yolo-run").run]
    for format in "voc", "coco":
        convert_annotations(data, tmp_path / format, format)
        runs.append(train(tiny.config(tmp_path / format, train_epochs=1), tmp_path / f"{format}-run").run)
        tiny.assert_same_result(runs[0], runs[-1])


def test_accumulating_takes_the_step_of_the_whole_batch(data, tmp_path):
    plain = {"model_backbone": "fast", "model_neck": "none", "model_outputs": "raw", "model_dropout": 0}
    step = {"train_optimizer": "sgd", "train_batch": 14, "train_epochs": 1, "train_average": 0, "data_val": "none"}
    whole, pieces, hardly = (
        load_file(train(tiny.config(data, **plain, **step, **more), tmp_path / str(index), precision="fp32").weights)
        for index, more in enumerate([{}, {"train_accumulate": 3}, {"train_lr": 1e-9}])
    )
    torch.testing.assert_close(pieces, whole, rtol=0, atol=1e-7)
    assert (whole["head.out.weight"] - hardly["head.out.weight"]).abs().max() > 1e-5


def test_without_validation_best_is_last(data, tmp_path):
    result = train(tiny.config(data, data_val="none", train_epochs=1.5), tmp_path / "run")
    assert (result.map, result.epochs) == (None, 1.5)
    assert result.weights.read_bytes() == (result.run / "last.safetensors").read_bytes()


def test_best_is_kept_and_patience_ends_the_run(data, tmp_path, monkeypatch):
    real, merits = trainer.diagnose, iter([0.2, 0.9, 0.3, 0.4])

    def scripted(*arguments):
        diagnosis = real(*arguments)
        diagnosis.scores.map["voc12"] = diagnosis.scores.map["coco"] = next(merits)
        return diagnosis

    monkeypatch.setattr(trainer, "diagnose", scripted)
    result = train(tiny.config(data, train_epochs=50, train_patience=2), tmp_path / "run")
    assert (result.epochs, result.map["voc12"]) == (4, 0.9)
    assert result.weights.read_bytes() != (result.run / "last.safetensors").read_bytes()
    monkeypatch.undo()
    assert resume(result.run, {"train.patience": 3}).epochs > 4


@pytest.mark.parametrize("freeze", [0, "all"])
def test_a_time_budget_holds_the_whole_schedule(freeze, data, tmp_path, monkeypatch):
    """On a made-up clock, on which an image takes half a second in the backbone and a step one more."""
    now = [1000.0]
    for module in clock, trainer:
        monkeypatch.setattr(module, "time", type("Time", (), {"monotonic": staticmethod(lambda: now[0])}))

    def costing(function, seconds):
        def slow(self, inputs, *more):
            now[0] += seconds(inputs)
            return function(self, inputs, *more)

        return slow

    monkeypatch.setattr(TimmBackbone, "forward", costing(TimmBackbone.forward, lambda images: len(images) / 2))
    monkeypatch.setattr(trainer.Learner, "step", costing(trainer.Learner.step, lambda _: 1))
    config = tiny.config(data, train_epochs=None, train_time="1m", train_freeze=freeze)
    result = train(config, tmp_path / "run", started=now[0] - 5)
    last = tiny.rows(result.run)[-1]
    assert 50 < result.seconds <= 60
    assert "map" in last
    assert last["lr"] < config.train.lr / 50


def test_features_are_computed_once_and_again_after_a_change(data, tmp_path, monkeypatch):
    seen, real = [], TimmBackbone.forward
    monkeypatch.setattr(TimmBackbone, "forward", lambda self, images: seen.append(len(images)) or real(self, images))

    def images_seen(name, **changes):
        seen.clear()
        train(tiny.config(data, train_freeze="all", train_cache_dir=tmp_path / "cache", **changes), tmp_path / name)
        return sum(seen)

    assert images_seen("first") == 19
    assert images_seen("second") == 0
    tiny.assert_same_result(tmp_path / "first", tmp_path / "second")
    edited = data / "images/val/val4.png"
    before = edited.stat()
    edited.write_bytes(edited.read_bytes())
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert 1 <= images_seen("edited") <= 4  # its batch
    assert images_seen("other-backbone", train_seed=1) == 19


def test_cached_features_train_like_fresh_ones(data, tmp_path):
    still = {f"augment_{key}": 0 for key in ("scale", "shift", "flip")} | {
        "augment_saturation": 1,
        "augment_exposure": 1,
    }
    cached, fresh = (
        train(tiny.config(data, train_freeze="all", train_cache=cache, **still), tmp_path / cache, precision="fp32").run
        for cache in ("true", "false")
    )
    assert tiny.rows(cached)[0]["loss"] == pytest.approx(tiny.rows(fresh)[0]["loss"], rel=0.01)
    assert not (cached / "cache").exists()


def test_fine_tuning_onto_other_classes(trained, tmp_path):
    other = tiny.write_dataset(tmp_path / "other", names=("red", "navy"), seed=1)
    config = load_config(None, {"data.path": other, "train.weights": trained, "train.epochs": 0.1})
    result = train(config, tmp_path / "run")
    assert Detector.load(result.weights).classes == ["red", "navy"]
    assert evaluate(result.weights).scores.classes["red"]["voc12"] > 0.5


@pytest.mark.parametrize(("layers", "fetched"), [([2], False), ([2, 3], True)])
def test_fine_tuning_fetches_only_the_stages_that_the_file_lacks(layers, fetched, trained, data, tmp_path, monkeypatch):
    asked, create = [], timm.create_model

    def marked(name, pretrained, **options):
        asked.append(pretrained)
        model = create(name, **options)
        for parameter in model.parameters() if pretrained else ():
            parameter.data.fill_(0.01)
        return model

    monkeypatch.setattr(timm, "create_model", marked)
    changes = {"model_pretrained": True, "model_layers": layers, "train_freeze": "all", "train_epochs": 0.1}
    ours = load_file(train(tiny.config(data, train_weights=trained, **changes), tmp_path / "run").weights)
    theirs = load_file(trained / runs.BEST)
    assert any(asked) == fetched
    kernels = [name for name in ours if name.startswith("backbone") and ours[name].ndim == 4]
    assert all((ours[name] == theirs.get(name, 0.01)).all() for name in kernels)


def test_the_saved_config_of_a_fine_tuned_bundled_model_serves_in_another_installation(trained, tmp_path, monkeypatch):
    other = tiny.write_dataset(tmp_path / "other", seed=1)
    monkeypatch.setattr(runs, "BUNDLED", shutil.copytree(trained, tmp_path / "here") / runs.BEST)
    first = train(tiny.config(other, train_weights="bundled", train_epochs=1), tmp_path / "first", device="cpu").run
    monkeypatch.setattr(runs, "BUNDLED", (tmp_path / "here").rename(tmp_path / "there") / runs.BEST)
    tiny.assert_same_result(first, train(load_config(first / runs.CONFIG), tmp_path / "second", device="cpu").run)


def test_fine_tuning_never_validates_on_what_the_weights_have_learnt(tmp_path):
    data = tiny.write_dataset(tmp_path / "data", (("train", 20),))
    first = train(tiny.config(data, train_epochs=1), tmp_path / "first").run
    tiny.write_dataset(data, (("train", 30),))
    second = train(tiny.config(data, train_epochs=1, train_seed=1, train_weights=first), tmp_path / "second").run
    held, held_again = (set(json.loads((run / "images.json").read_text())["validation"]) for run in (first, second))
    assert len(held_again) == 3
    assert held_again <= held | {f"images/train/train{index}.png" for index in range(20, 30)}
    shutil.rmtree(first)
    assert resume(second, {"train.epochs": 2}).epochs == 2


def test_an_image_that_does_not_decode_is_named_and_counted(cli, data):
    broken = data / "images/train/train3.png"
    broken.write_bytes(broken.read_bytes()[:200])
    result = cli("train", *tiny.arguments(data), "--json")
    assert (result.code, json.loads(result.out)["unreadable_images"]) == (0, 1)
    assert result.err.count("train3.png") == 1


def test_tensorboard_gets_the_curves(data, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train(tiny.config(data, train_tensorboard=True), tmp_path / "run").run
    points = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("loss")
    assert [(point.step, point.value) for point in points] == [
        (row["step"], pytest.approx(row["loss"])) for row in tiny.rows(run)
    ]


def test_a_run_is_not_overwritten_without_force(data, trained, tmp_path):
    run = Path(shutil.copytree(trained, tmp_path / "run"))
    with pytest.raises(YoloError, match="--force"):
        train(tiny.config(data), run)
    with pytest.raises(YoloError, match="would be overwritten"):
        train(tiny.config(data, train_weights=run), run, force=True)
    with pytest.raises(YoloError, match="cannot be written"):
        train(tiny.config(data, train_freeze="all", train_cache_dir=data / "data.yaml"), run, force=True)
    assert len(tiny.rows(run)) == 14
    train(tiny.config(data, train_epochs=1), run, force=True)
    assert len(tiny.rows(run)) == 1


def test_the_papers_schedule():
    paper = load_config("paper.yaml").train
    rates = [learning_rate(paper, epoch / 135) for epoch in (0, 5, 74, 76, 104, 106, 135)]
    assert rates == pytest.approx([0.001, 0.01, 0.01, 0.001, 0.001, 0.0001, 0.0001])
    assert learning_rate(TrainConfig(lr=1), 0.7) == pytest.approx(0.5)


@pytest.mark.parametrize("shape", [(16, 144), (40, 8)])
def test_muons_update_has_the_singular_vectors_of_the_gradient(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    middle = left.T @ _orthogonalise(matrix) @ right.T
    torch.testing.assert_close(middle, middle.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < middle.diag().min() <= middle.diag().max() < 1.3
