from pathlib import Path

import pytest

from yolov1_cli.errors import YoloError
from yolov1_cli.files import atomic_file, atomic_folder, output_folder, parse_yaml, read_bytes, read_text


def test_text_is_utf8_with_or_without_a_mark(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("猫", encoding="utf-8-sig")
    assert read_text(path, 100) == "猫"
    for encoding in ("gbk", "utf-16", "utf-16-le"):
        path.write_text("cat 狗", encoding=encoding)
        with pytest.raises(YoloError, match="Save the file as UTF-8"):
            read_text(path, 100)


def test_only_ordinary_files_within_the_limit_are_read(tmp_path):
    (tmp_path / "a").write_bytes(b"1234")
    assert read_bytes(tmp_path / "a", 4) == b"1234"
    for path, message in [(tmp_path / "a", "limit of 3"), (tmp_path, "ordinary file"), (tmp_path / "b", "No such")]:
        with pytest.raises(YoloError, match=message):
            read_bytes(path, 3)


def test_yaml_scalars_stay_text_and_a_repeated_key_is_refused():
    assert parse_yaml("names: [no, 010, 1e-3]", "x") == {"names": ["no", "010", "1e-3"]}
    with pytest.raises(YoloError, match="x, line 2: the key 'a' is repeated"):
        parse_yaml("a: 1\na: 2", "x")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "a"
    path.write_text("old")
    with pytest.raises(YoloError, match="No space"), atomic_file(path) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_folder_merges_without_writing_through_links(tmp_path):
    (tmp_path / "original").write_text("original")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/other").write_text("other")
    (tmp_path / "out/link").symlink_to(tmp_path / "original")
    with atomic_folder(tmp_path / "out") as scratch:
        (scratch / "link").write_text("new")
    assert [(tmp_path / name).read_text() for name in ("original", "out/other", "out/link")] == [
        "original",
        "other",
        "new",
    ]


def test_output_folders_are_fresh_unless_forced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [output_folder(None, "train") for _ in range(2)] == [Path("runs/train/1"), Path("runs/train/2")]
    with pytest.raises(YoloError, match="--force"):
        output_folder(Path("runs"), "train")
    assert output_folder(Path("runs"), "train", force=True) == Path("runs")
