import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
from lxml import html
from metrics.references import Scene, found, sample
from report.scenes import diagnosis, history, settings

from yolov1_cli.metrics import diagnose
from yolov1_cli.report.page import write_report

A, B = [0, 0, 160, 120], [320, 240, 480, 480]
SCORED = ["summary", "errors", "classes", "threshold", "confusion", "worst", "settings"]


def read(path):
    return html.fromstring(Path(path).read_text("utf-8"))


def sections(page):
    return page.xpath("//section/@id")


def points(text):
    return np.array(text.split(), float).reshape(-1, 2) / 1000


def test_eval_of_a_run_shows_its_curves_settings_and_errors(cli, trained):
    result = cli("eval", "--weights", trained, "--out", "scored")
    errors = json.loads(Path("scored/scores.json").read_text())["errors"]
    assert (sum(errors["shares"].values()), errors["grid"], errors["paper"]) == (pytest.approx(1), 4, None)
    assert ["correct", f"{100 * errors['shares']['correct']:.2f}"] in map(str.split, result.out.splitlines())
    assert "4 x 4 grid" in result.out
    page = read("scored/report.html")
    assert sections(page) == [*SCORED[:2], "training", *SCORED[2:]]
    loss = points(page.xpath("//*[@id='training']//polyline/@points")[0])
    expected = np.array([row["loss"] for row in tiny.rows(trained)])
    top = float(page.xpath("//*[@id='training']//figure[1]//text[@class='y']/text()")[-1])
    assert (1 - loss[:, 1]) * top == pytest.approx(expected, abs=top / 1000)
    assert page.xpath("//dt[.='lr']/following-sibling::dd[1]")[0].text_content() == "0.01"


def test_damaged_metrics_cost_only_the_curves(cli, trained):
    run = Path(shutil.copytree(trained, "run"))
    (run / "metrics.jsonl").write_text('{"epoch": 1, "lo')
    result = cli("eval", "--weights", run, "--out", "scored")
    assert (result.code, sections(read("scored/report.html"))) == (0, SCORED)
    assert "metrics.jsonl" in result.err


def test_no_detections(cli, data):
    Path("none.json").write_text("[]")
    assert "Missed: 5 of 5 objects." in cli("eval", "--detections", "none.json", "--data", data, "--out", "scored").out
    page = read("scored/report.html")
    assert (sections(page), len(page.xpath("//img")), len(page.find_class("box missed"))) == (SCORED, 5, 5)
    assert "no threshold can be suggested" in page.text_content()


@pytest.mark.parametrize("rows", [history([None] * 3, [2, None, 1]), history([None], [None]), history([None] * 5000)])
def test_a_run_without_validation_has_loss_curves_and_settings(rows, tmp_path):
    page = read(path := write_report(tmp_path, rows, settings()))
    assert sections(page) == ["summary", "training", "settings"]
    assert "yolov1 eval --weights" in page.xpath("//code")[0].text
    assert path.stat().st_size < 50_000


def test_a_validation_is_named_by_its_epoch(tmp_path):
    judged, rows = diagnosis([A, B], [A]), history()
    rows[1]["map"] = judged.scores.map
    assert "Epoch 2, scored" in read(write_report(tmp_path, rows, settings(), judged)).text_content()


def test_images_without_objects(tmp_path):
    assert sections(read(write_report(tmp_path, [], {}, diagnosis([], [A])))) == ["summary", "settings"]


def test_the_area_under_each_drawn_curve_is_its_ap(tmp_path):
    scene = Scene(0, images=60, objects=20)
    judged = diagnose(scene.samples, scene.detections, scene.classes)
    cards = read(write_report(tmp_path, [], {}, judged)).find_class("curves")[0]
    assert len(cards) == 3
    for card in cards:
        x, y = points(card.xpath(".//polyline/@points")[0]).T
        expected = judged.scores.classes[card.xpath(".//bdi")[0].text]["voc12"]
        assert np.trapezoid(1 - y, x) == pytest.approx(expected, abs=0.005)


def test_the_worst_image_comes_first_and_its_boxes_are_in_place(tmp_path):
    samples = [sample([A], id="fine"), sample([A, B], id="bad"), sample([A], id="worst")]
    detections = [found([A], [0.2]), found([A], [0.9]), found([B], [0.8])]
    page = read(write_report(tmp_path, [], {}, diagnose(samples, detections, ["cat"])))
    assert page.xpath("//*[@id='worst']//figcaption/bdi/text()") == ["worst.jpg", "bad.jpg"]
    (wrong,) = page.find_class("box wrong")
    assert wrong.get("style").startswith("left:50.0%;top:50.0%;width:25.0%;height:50.0%")
    assert (wrong.get("title"), page.xpath("//img")) == ("cat 0.80", [])
    assert [[cell.text for cell in row[1:]] for row in page.xpath("//*[@class='matrix']/tbody/tr")] == [
        ["2", "2"],
        ["1", None],
    ]


@pytest.mark.parametrize(
    ("score", "shown"), [(0.38479, "0.384"), (0.29, "0.29"), (0, "0"), (-3.141, "-3.15"), (87, "87")]
)
def test_the_suggested_threshold_keeps_the_detection_that_set_it(score, shown, tmp_path):
    page = read(write_report(tmp_path, [], {}, diagnose([sample([A])], [found([A], [score])], ["cat"])))
    assert page.xpath("//*[@id='threshold']//code")[0].text == f"--conf {shown}"


def test_many_classes_and_a_dense_image_stay_small(tmp_path):
    boxes = [[x, y, x + 9, y + 9] for x in range(0, 400, 10) for y in range(0, 300, 10)]
    labels, guessed = np.arange(1200), np.arange(1200)
    guessed[1000] = 1100
    judged = diagnosis(boxes, boxes, labels, guessed, [f"kind {label}" for label in labels], images=3)
    page = read(path := write_report(tmp_path, [], {}, judged))
    names = page.xpath("//*[@class='matrix']/tbody/tr/th/@title")
    assert names[-4:] == ["kind 1000", "kind 1100", "(1176 others)", "(no object)"]
    assert sum(map(int, page.xpath("//*[@class='matrix']//td/text()"))) == 3600
    assert path.stat().st_size < 1e6


def test_a_file_name_that_is_not_utf8(tmp_path):
    judged = diagnose([sample([A], id="caf\udce9")], [found([], [])], ["cat"])
    assert "caf\\udce9.jpg" in read(write_report(tmp_path, [], {}, judged)).text_content()
