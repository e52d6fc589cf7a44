"""Our trainer and a plain loop. Both time their steps, loading included, and answer with the mean loss."""

import json
import time
from itertools import islice
from typing import Any

import torch
from torch.utils.data import DataLoader

from benchmarks.worker import Timed, Work
from yolov1_cli import load_config, load_dataset, train
from yolov1_cli.data.examples import Examples, Source
from yolov1_cli.data.loading import Order
from yolov1_cli.loss import loss_divisor, loss_terms
from yolov1_cli.model.network import Network


def ours(settings: dict[str, Any]) -> Work:
    config = load_config(None, settings)
    images = len(load_dataset(config.data.path).splits["train"])

    def work() -> Timed:
        result = train(config, "run", force=True, device="cpu")
        return Timed(images / result.images_per_second, json.loads((result.run / "metrics.jsonl").read_text())["loss"])

    return work


def plain(settings: dict[str, Any]) -> Work:
    """It borrows our layers, loss and examples, so that only the way of running them differs."""
    config = load_config(None, {"loss.neighbours": 8} | settings)  # as `train` chooses for a conv net
    dataset = load_dataset(config.data.path)
    samples = dataset.splits["train"]
    order = Order(len(samples), config.train.batch, config.train.seed)

    def work() -> Timed:
        torch.manual_seed(config.train.seed)
        network = Network(config.model, dataset.classes).train()
        optimizer = torch.optim.AdamW(network.parameters(), config.train.lr, weight_decay=0)
        examples: Any = Examples(Source(samples, network.input_size), network.grid, config)
        keys = list(islice(order.keys(0), order.steps))
        losses, start = [], time.perf_counter()
        for batch in DataLoader(examples, batch_size=None, sampler=keys, num_workers=config.train.workers):
            output = network(network.normalise(batch.inputs.values).contiguous())
            terms = loss_terms(output, batch.targets, network.grid, config.loss)
            loss = torch.stack(list(terms.values())).sum() / loss_divisor(batch.targets, config.loss)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return Timed(time.perf_counter() - start, sum(losses) / len(losses))

    return work
