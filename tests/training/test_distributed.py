"""Two processes on loopback, under the real torchrun."""

import json
import os
import subprocess
import sys

import psutil
import pytest
import tiny
from safetensors.torch import load_file
from torch.testing import assert_close

from yolov1_cli import evaluate, train

LOOPBACK = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", *LOOPBACK, "-m", "yolov1_cli", *map(str, arguments)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command += ["--device", "cpu", "--precision", "fp32", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)


def result_of(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return json.loads(out)  # one document: only one process prints


def test_two_processes_resume_after_one_is_killed(data, tmp_path):
    arguments, run = tiny.arguments(data, train_epochs=12), tmp_path / "run"
    process = torchrun("train", *arguments, "--out", run)
    tiny.wait_for_epochs(process, run, 2)
    (second,) = (child for child in psutil.Process(process.pid).children() if child.environ().get("RANK") == "1")
    second.kill()
    process.communicate(timeout=120)
    assert process.returncode != 0
    assert len(tiny.rows(run)) < 12

    assert result_of(torchrun("train", "--resume", run))["epochs"] == 12
    result_of(torchrun("train", *arguments, "--out", tmp_path / "unbroken"))
    tiny.assert_same_result(run, tmp_path / "unbroken")


def test_two_processes_take_the_step_of_one_on_an_odd_batch(tmp_path):
    data = tiny.write_dataset(tmp_path / "data", (("train", 7),))
    changes = {"model_backbone": "fast", "model_neck": "none", "model_outputs": "raw", "model_dropout": 0}
    changes |= {"train_optimizer": "sgd", "train_batch": 7, "train_epochs": 1, "train_lr": 0.05, "data_val": "none"}
    two = result_of(torchrun("train", *tiny.arguments(data, **changes, train_accumulate=2), "--out", tmp_path / "two"))
    one = train(tiny.config(data, **changes), tmp_path / "one", device="cpu", precision="fp32")
    assert_close(load_file(two["weights"]), load_file(one.weights), rtol=0, atol=1e-6)
    assert tiny.rows(tmp_path / "two")[0]["loss"] == pytest.approx(tiny.rows(one.run)[0]["loss"], rel=1e-5)


def test_two_processes_score_an_odd_split_as_one_does(trained):
    two = result_of(torchrun("eval", "--weights", trained))
    one = evaluate(trained, device="cpu", precision="fp32").as_dict()
    assert two["images"] == 9
    assert (two["map"], two["coco"]) == (one["map"], one["coco"])
