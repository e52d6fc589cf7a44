"""The report in Chromium. YOLOV1_TEST_BROWSER names the executable; without it, one on PATH is used if there is one."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
from metrics.references import Scene, found
from PIL import Image
from playwright.sync_api import sync_playwright
from report.scenes import history, settings

from yolov1_cli.metrics import detection_writer, diagnose
from yolov1_cli.report.page import write_report

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
NAMES = [
    "<script>console.error(1)</script>",
    '"><img src=x onerror=console.error(2)>',
    "</style></svg><blink>&amp;",
    "{{ 7 * 7 }}{% raw %}",
    "=SUM(A1:A9)",
    "@cmd|' /C calc'!A0",
    r"$\frac{a}{$ _b %s [red]",
    "猫",
    "قطة صغيرة",
    "बिल्ली 🐈",
    "w" * 150,
]
FILES = ["<b onclick='x'>&lt;.png", "=1+1.png", "-2+3.png", "{{x}} $y$.png", "写真.png", "n" * 200 + ".png"]


@pytest.fixture(scope="module")
def browser():
    on_path = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    if not (executable := os.environ.get("YOLOV1_TEST_BROWSER") or next(on_path, None)):
        pytest.skip("no Chromium is on PATH, and YOLOV1_TEST_BROWSER is not set")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a report on a phone, and check what holds for every report."""
    context = browser.new_context(viewport={"width": 360, "height": 740}, is_mobile=True, offline=True)

    def open_report(path):
        page, messages, requests = context.new_page(), [], []
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", lambda error: messages.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := path.resolve().as_uri())
        assert messages == []
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [360, 360]
        sizes = "[...document.querySelectorAll('body *')].map(node => parseFloat(getComputedStyle(node).fontSize))"
        assert min(page.evaluate(sizes)) >= 11
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return page

    yield open_report
    context.close()


@pytest.fixture
def awkward(cli):
    """`eval --out` on data with awkward names, and detections in CSV that take each class for the next."""
    folder = Path("<i>set")
    folder.mkdir()
    boxes = [[20 * label, 0, 20 * label + 20, 60] for label in range(len(NAMES))]
    document = {"images": [], "categories": [{"id": id, "name": name} for id, name in enumerate(NAMES)]}
    with detection_writer("csv", Path("saved"), NAMES) as write:
        for id, name in enumerate(FILES):
            Image.new("RGB", (240, 120), "teal").save(folder / name)
            document["images"].append({"id": id, "file_name": name, "width": 240, "height": 120})
            write(name, str(id), 240, 120, found(boxes, [0.9] * len(NAMES), [*range(1, len(NAMES)), len(NAMES) - 1]))
    objects = [(image, label) for image in range(len(FILES)) for label in range(len(NAMES))]
    document["annotations"] = [
        {"id": id, "image_id": image, "category_id": label, "bbox": [20 * label, 0, 20, 60]}
        for id, (image, label) in enumerate(objects)
    ]
    (folder / "<u>.json").write_text(json.dumps(document))
    result = cli("eval", "--detections", "saved", "--data", folder / "<u>.json", "--out", "scored")
    assert result.code == 0, result.err
    return Path("scored/report.html")


def test_awkward_names_stay_text_in_the_report(visit, awkward):
    page = visit(awkward)
    for place in ".classes tbody th", ".curves bdi":
        assert sorted(page.locator(place).all_text_contents()) == sorted(NAMES)
    assert sorted(page.locator(".matrix tbody th").all_text_contents()[:-1]) == sorted(NAMES)
    assert set(page.locator(".box.missed").evaluate_all("boxes => boxes.map(box => box.title)")) == set(NAMES[:-1])
    assert sorted(page.locator(".picture figcaption bdi").all_text_contents()) == sorted(FILES)
    assert NAMES[0] in page.locator(".findings").text_content()
    assert (page.locator("h1").text_content(), page.title()) == ("<u>.json", "<u>.json: yolov1 report")
    assert page.locator("script, blink, u, [onerror], [onclick]").count() == 0
    assert page.locator("img").count() == len(FILES)


def test_awkward_names_stay_text_in_csv(awkward):
    with Path("saved/predictions.csv").open(encoding="utf-8", newline="") as file:
        cells = {row[column] for row in csv.DictReader(file) for column in ("source", "class")}
    assert cells == {f"'{name}" if name[0] in "=+-@" else name for name in FILES + NAMES[1:]}


def test_a_switch_hides_its_boxes(visit, awkward):
    page = visit(awkward)
    assert page.locator(".box.missed:visible").count() > 0
    page.get_by_label("missed object").uncheck()
    assert page.locator(".box.missed:visible").count() == 0
    assert page.locator(".box.wrong:visible").count() > 0


@pytest.mark.parametrize("classes", [0, 1, 80])
def test_a_training_report_fits_a_phone(visit, classes, tmp_path):
    scene = Scene(0, images=40, classes=classes or 1)
    judged = diagnose(scene.samples, scene.detections, scene.classes, 7) if classes else None
    page = visit(write_report(tmp_path, history(), settings(), judged))
    assert page.locator("#training .plot > svg").first.bounding_box()["width"] > 240
