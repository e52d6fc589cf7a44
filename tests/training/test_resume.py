import os
import shutil
import signal

import pytest
import tiny

from yolov1_cli import YoloError, resume, train
from yolov1_cli.training import Interrupted


def interrupt(stage, after):
    """A progress callable that sends this process a real Ctrl-C."""
    ticks = []

    def progress(tick):
        ticks.append(tick.stage)
        if tick.stage == stage and ticks.count(stage) == after:
            os.kill(os.getpid(), signal.SIGINT)

    return progress


@pytest.fixture
def stopped(data, tmp_path):
    with pytest.raises(Interrupted):
        train(tiny.config(data), tmp_path / "run", progress=interrupt("training", 5))
    return tmp_path / "run"


@pytest.mark.parametrize(
    "changes",
    [{}, {"train_freeze": "all"}, {"train_optimizer": "sgd", "train_average": 0}],
    ids=["images", "features", "sgd"],
)
def test_stopping_in_mid_epoch_or_in_validation_changes_nothing(changes, data, tmp_path):
    config, run = tiny.config(data, **changes), tmp_path / "run"
    with pytest.raises(Interrupted):
        train(config, run, progress=interrupt("training", 1))
    with pytest.raises(Interrupted):
        resume(run, progress=interrupt("scoring", 1))
    with pytest.raises(Interrupted):
        resume(run, {"train.workers": 1}, progress=interrupt("training", 2))
    resume(run)
    tiny.assert_same_result(run, train(config, tmp_path / "unbroken").run)


@pytest.mark.parametrize("freeze", [0, "all"])
def test_sigkill_changes_nothing(freeze, data, tmp_path, cli):
    arguments, run = (
        tiny.arguments(data, train_freeze=freeze, train_epochs=10, train_save_every=0.001),
        tmp_path / "run",
    )
    for command, epochs in ([*arguments, "--out", run], 1), (["--resume", run], 4):
        process = tiny.start("train", *command)
        tiny.wait_for_epochs(process, run, epochs)
        process.kill()
        process.communicate()
    assert len(tiny.rows(run)) < 10
    resume(run)
    unbroken = train(tiny.config(data, train_freeze=freeze, train_epochs=10), tmp_path / "unbroken").run
    tiny.assert_same_result(run, unbroken)
    assert not list(run.rglob("*.partial"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_to_every_process_saves_and_prints_the_command(number, status, data, tmp_path):
    run = tmp_path / "run"
    arguments = tiny.arguments(data, train_epochs=10_000, train_workers=2)
    process = tiny.start("train", *arguments, "--out", run, start_new_session=True)
    tiny.wait_for_epochs(process, run, 1)
    os.killpg(process.pid, number)
    _, err = process.communicate(timeout=120)
    assert process.returncode == status
    assert f"yolov1 train --resume {run}" in err
    assert "Traceback" not in err
    assert resume(run, {"train.epochs": len(tiny.rows(run)) + 2}).weights.exists()


def test_a_kill_before_the_first_save_resumes_from_the_start(data, tmp_path):
    whole = train(tiny.config(data), tmp_path / "whole").run
    (tmp_path / "run").mkdir()
    for name in "config.yaml", "images.json":
        shutil.copy(whole / name, tmp_path / "run")
    tiny.assert_same_result(resume(tmp_path / "run").run, whole)


def test_a_finished_run_stays_as_it_is_until_it_is_lengthened(data, tmp_path):
    run = train(tiny.config(data), tmp_path / "run").run
    before = (run / "last.safetensors").read_bytes()
    assert resume(run).epochs == 3
    with pytest.raises(YoloError, match="3 epochs already"):
        resume(run, {"train.epochs": 2})
    assert (run / "last.safetensors").read_bytes() == before
    assert resume(run, {"train.epochs": 5}).epochs == 5
    assert [row["epoch"] for row in tiny.rows(run)] == [1, 2, 3, 4, 5]


def test_a_total_that_is_already_spent_is_refused(stopped):
    for length in {"train.epochs": 1}, {"train.time": 0.001}:
        with pytest.raises(YoloError, match="give the total"):
            resume(stopped, length)
    assert resume(stopped).epochs == 3


def test_changed_settings_are_named(stopped):
    with pytest.raises(YoloError, match=r"train\.lr from 0\.002 to 0\.5"):
        resume(stopped, {"train.lr": 0.5})
    config = stopped / "config.yaml"
    config.write_text(config.read_text().replace("flip: 0.5", "flip: 0.1"))
    with pytest.raises(YoloError, match=r"augment\.flip from 0\.5 to 0\.1"):
        resume(stopped)


def test_changed_data_is_named(stopped, data):
    (data / "labels/train/train1.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    (data / "images/train/train2.png").rename(data / "images/train/new.png")
    with pytest.raises(YoloError, match=r"added.*new\.png.*removed.*train2\.png.*other labels.*train1\.png"):
        resume(stopped)


def test_the_data_and_the_run_may_move(stopped, data, tmp_path):
    unbroken = train(tiny.config(data), tmp_path / "unbroken").run
    moved = resume(stopped.rename(tmp_path / "elsewhere"), {"data.path": data.rename(tmp_path / "moved")}).run
    tiny.assert_same_result(moved, unbroken)


def test_a_damaged_state_is_explained(stopped):
    state = stopped / "state.pt"
    state.write_bytes(state.read_bytes()[:5000])
    with pytest.raises(YoloError, match=r"state\.pt: is cut off"):
        resume(stopped)
