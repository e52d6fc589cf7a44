import json

from layouts import CAT, DOG, JPEG, coco, write, xml
from PIL import Image


def test_it_lists_every_warning_and_saves_a_report(cli, tmp_path):
    for index in range(6):
        write(tmp_path / "in", {f"p{index}.jpg": JPEG, f"p{index}.xml": xml(CAT, CAT, ("[red]dog", *DOG[1:]))})
    result = cli("check", "in")
    assert result.code == 0
    assert all(text in result.out for text in ["[red]dog", "Recommended grid", *(f"p{n}.xml" for n in range(6))])
    assert json.loads((tmp_path / "runs/check/1/check.json").read_bytes())["splits"]["train"]["boxes"] == 12
    assert Image.open(tmp_path / "runs/check/1/contact_sheet.jpg").width > 1000


def test_labels_with_no_images_and_no_boxes_are_still_reported(cli, tmp_path):
    write(tmp_path, {"a.json": coco({"a.jpg": []})})
    assert cli("check", "a.json").code == 0
    report = json.loads(cli("check", "a.json", "--json", "--out", "report").out)
    assert (report["contact_sheet"], report["splits"]["train"]["background"]) == (None, 1)
    assert cli("check", "a.json", "--out", "report").code == 1


def test_a_broken_dataset_gets_one_message(cli, tmp_path):
    write(tmp_path / "in", {"a.jpg": JPEG, "a.xml": xml(CAT)[:-20]})
    result = cli("check", "in")
    assert (result.code, result.out, result.err.count("\n")) == (1, "", 1)
    assert not (tmp_path / "runs").exists()
