import os
import sys

import pytest

from yolov1_cli.annotations.parallel import spread
from yolov1_cli.errors import YoloError, no_progress

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2})


def test_results_keep_their_order():
    numbers, processes = zip(*spread(lambda n: (n * n, os.getpid()), range(3001), "squaring", no_progress))
    assert list(numbers) == [n * n for n in range(3001)]
    assert len(set(processes)) == 3


def test_the_first_error_is_the_one_raised():
    def work(number):
        if number in (1500, 2500):
            raise YoloError(f"item {number}")

    with pytest.raises(YoloError, match="item 1500"):
        spread(work, range(3000), "failing", no_progress)


def test_a_process_that_dies_is_reported():
    with pytest.raises(YoloError, match="killed while dying"):
        spread(lambda number: number == 2999 and os._exit(1), range(3000), "dying", no_progress)
