import pytest
from layouts import CAT, DOG, coco, contents, write

from yolov1_cli import YoloError, load_dataset
from yolov1_cli.annotations import cut_splits, edit_classes


def samples(folder, count):
    return load_dataset(write(folder, {"a.json": coco({f"{n}.jpg": [CAT] for n in range(count)})})).splits["train"]


def stems(splits):
    return {name: sorted(sample.path.stem for sample in split) for name, split in splits.items()}


def test_a_cut_rests_on_the_seed_and_not_on_place_or_order(tmp_path):
    shares = {"train": 0.7, "val": 0.2, "test": 0.1}
    here, there = samples(tmp_path / "here", 50), samples(tmp_path / "far" / "away", 50)
    cut = stems(cut_splits(here, shares, 3))
    assert [len(split) for split in cut.values()] == [35, 10, 5]
    assert len(set().union(*cut.values())) == 50
    assert stems(cut_splits(there[::-1], shares, 3)) == cut != stems(cut_splits(here, shares, 4))


@pytest.mark.parametrize(("count", "sizes"), [(1, [1, 0]), (2, [1, 1]), (4, [3, 1])])
def test_a_small_share_still_gets_an_image(tmp_path, count, sizes):
    assert list(map(len, cut_splits(samples(tmp_path, count), {"train": 0.9, "val": 0.1}, 0).values())) == sizes


def test_classes_are_kept_dropped_renamed_and_merged(tmp_path):
    fox = ("fox", 1, 1, 9, 9)
    document = coco({"a.jpg": [CAT, DOG, fox], "b.jpg": [DOG]}, [("cat", 3), ("dog", 5), ("fox", 8)])
    dataset = load_dataset(write(tmp_path, {"a.json": document}))
    kept = edit_classes(dataset, keep=["fox,cat"])
    assert (kept.classes, contents(kept)) == (["fox", "cat"], {"train": {"a": [CAT, fox], "b": []}})
    assert kept.splits["train"][0].annotation_ids == [1, 3]
    merged = edit_classes(dataset, drop=["cat"], rename={"dog,fox": "canid"})
    assert contents(merged)["train"]["a"] == [("canid", *DOG[1:]), ("canid", *fox[1:])]
    assert merged.coco["train"].category_ids == {"canid": 5}
    assert contents(dataset)["train"]["a"] == [CAT, DOG, fox]
    with pytest.raises(YoloError, match=r"no class 'cow'.*cat, dog, fox"):
        edit_classes(dataset, drop=["cow"])
