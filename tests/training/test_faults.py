import errno
import multiprocessing
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import tiny
import torch
from safetensors.torch import load_file

from yolov1_cli import YoloError, resume, train
from yolov1_cli.data import loading
from yolov1_cli.files import output_folder
from yolov1_cli.model.network import Network
from yolov1_cli.training import trainer


@contextmanager
def files_at_most(size):
    """Writes past this size really fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("failing", ["last.safetensors", "state.pt"])
def test_a_failed_write_leaves_the_previous_files_whole(failing, data, tmp_path):
    unbroken, run = train(tiny.config(data), tmp_path / "unbroken").run, tmp_path / "run"
    limit, before = files_at_most((unbroken / failing).stat().st_size - 5000), {}

    def fill_the_disk(tick):
        if tick.note.startswith("epoch 1.5"):
            before[failing] = (run / failing).read_bytes()
            limit.__enter__()

    try:
        with pytest.raises(YoloError, match=rf"{failing}: cannot be written.*Free some space") as caught:
            train(tiny.config(data), run, progress=fill_the_disk)
    finally:
        limit.__exit__(None, None, None)
    assert caught.value.__cause__.errno == errno.EFBIG
    assert (run / failing).read_bytes() == before[failing]
    assert not list(run.glob(".*.partial"))
    tiny.assert_same_result(resume(run).run, unbroken)


def poison(monkeypatch, is_bad):
    """Put a NaN into the input of some training steps, so that it also reaches the batch-norm statistics."""
    real, steps = trainer.feed, []

    def feed(inputs, source, network, *more):
        fed = real(inputs, source, network, *more)
        steps.append(network.training)
        return fed * torch.nan if network.training and is_bad(sum(steps)) else fed

    monkeypatch.setattr(trainer, "feed", feed)


def assert_finite(run):
    for name in "best.safetensors", "last.safetensors":
        assert all(tensor.isfinite().all() for tensor in load_file(run / name).values())


def test_a_rare_bad_step_is_skipped_and_counted(data, tmp_path, monkeypatch):
    poison(monkeypatch, lambda step: step in (2, 12))
    result = train(tiny.config(data), tmp_path / "run")
    assert (result.skipped_steps, result.epochs) == (2, 3)
    assert_finite(result.run)


def test_lasting_divergence_stops_with_a_remedy(data, tmp_path, monkeypatch):
    poison(monkeypatch, lambda step: step > 5)
    with pytest.raises(YoloError, match=r"diverged by step 25.*train\.lr=0\.0004"):
        train(tiny.config(data, train_epochs=50), tmp_path / "run")
    assert_finite(tmp_path / "run")


def test_an_absurd_rate_saves_nothing_that_is_not_finite(data, tmp_path):
    with pytest.raises(YoloError, match="diverged"):
        train(tiny.config(data, train_lr=1e30, train_epochs=9, train_optimizer="sgd"), tmp_path / "run")
    for path in (tmp_path / "run").glob("*.safetensors"):
        assert all(tensor.isfinite().all() for tensor in load_file(path).values())


def test_fp16_scales_its_loss_and_resumes_in_another_precision(data, tmp_path):
    run = train(tiny.config(data, train_epochs=1), tmp_path / "run", precision="fp16").run
    assert torch.load(run / "state.pt", weights_only=True)["learner"]["scaler"]["scale"] > 1
    assert resume(run, {"train.epochs": 2}, precision="bf16").epochs == 2
    assert_finite(run)


def test_running_out_of_memory_names_the_remedy(data, tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "forward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(YoloError, match=r"out of memory.*train\.accumulate"):
        train(tiny.config(data), tmp_path / "run")


def test_a_killed_worker_names_the_remedy_and_the_run_resumes(data, tmp_path):
    def kill_a_worker(tick):
        if tick.note.startswith("epoch 1.5"):
            multiprocessing.active_children()[0].kill()

    with pytest.raises(YoloError, match=r"worker.*--resume.*train\.workers=0"):
        train(tiny.config(data, train_workers=2, train_epochs=8), tmp_path / "run", progress=kill_a_worker)
    assert not multiprocessing.active_children()
    resume(tmp_path / "run", {"train.workers": 0})
    tiny.assert_same_result(tmp_path / "run", train(tiny.config(data, train_epochs=8), tmp_path / "unbroken").run)


def test_a_small_dev_shm_is_not_used(data, tmp_path, monkeypatch, caplog):
    roomy = train(tiny.config(data), tmp_path / "roomy").run
    monkeypatch.setattr(loading, "_SHARED_MEMORY", tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
    monkeypatch.setattr(torch.UntypedStorage, "_share_fd_cpu_", lambda *_: pytest.fail("shared memory was used"))
    cramped = train(tiny.config(data, train_workers=1), tmp_path / "cramped").run
    assert "--shm-size" in caplog.text
    tiny.assert_same_result(cramped, roomy)


def test_a_cache_too_large_for_the_disk_is_refused(data, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1000))
    with pytest.raises(YoloError, match=r"train\.cache_dir"):
        train(tiny.config(data, train_freeze="all"), tmp_path / "run")


def test_runs_started_together_get_their_own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: output_folder(None, "train"), range(64)))) == 64


def test_a_run_in_progress_cannot_be_resumed_or_overwritten(data, tmp_path):
    run = tmp_path / "run"
    process = tiny.start("train", *tiny.arguments(data, train_epochs=10_000, train_workers=1), "--out", run)
    try:
        tiny.wait_for_epochs(process, run, 1)
        with pytest.raises(YoloError, match="another process is training"):
            resume(run)
        with pytest.raises(YoloError, match="another process is training"):
            train(tiny.config(data), run, force=True)
    finally:
        process.kill()
        process.wait()
    # The orphaned worker may still be alive, and must not hold the lock.
    assert resume(run, {"train.epochs": len(tiny.rows(run)) + 2}).weights.exists()
    process.communicate()
