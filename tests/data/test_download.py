import errno
import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from yolov1_cli.data.download import download_voc
from yolov1_cli.errors import YoloError

TRAINVAL = {
    "VOC2007/ImageSets/Main/trainval.txt": b"1\n",
    "VOC2007/ImageSets/Main/train.txt": b"1\n",
    "VOC2007/Annotations/1.xml": b"<annotation/>",
    "VOC2007/JPEGImages/1.jpg": bytes(range(256)) * 100,
}
TEST = {
    "VOC2007/ImageSets/Main/test.txt": b"2\n",
    "VOC2007/Annotations/2.xml": b"<annotation/>",
    "VOC2007/JPEGImages/2.jpg": b"two",
}
LATER = {"VOC2012/ImageSets/Main/trainval.txt": b"3\n", "VOC2012/JPEGImages/3.jpg": b"three"}


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"VOCdevkit/{name}")
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def tree(root):
    files = (path for path in root.rglob("*") if path.is_file() and not path.name.startswith("."))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        body = server.archives.get(self.path[1:])
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and server.honours_ranges else 0
        if body is None or start >= len(body):
            return self.send_error(404 if body is None else 416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start:][: server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serves the three parts on loopback, in place of every real address. `cuts` shortens the next answers."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.archives, server.ranges, server.cuts, server.honours_ranges = {}, [], [], True
    table = {}

    def publish(key, files):
        server.archives[key] = tar_of(files)
        url = f"http://127.0.0.1:{server.server_port}/{key}"
        table[key] = {"url": url, "filename": f"{key}.tar", "md5": hashlib.md5(server.archives[key]).hexdigest()}

    server.publish = publish
    for key, files in {"2007": TRAINVAL, "2007-test": TEST, "2012": LATER}.items():
        publish(key, files)
    monkeypatch.setattr("torchvision.datasets.voc.DATASET_YEAR_DICT", table)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data" / "VOCdevkit"


def test_parts_are_merged_and_fetched_only_once(server, root):
    ticks = []
    download_voc(root, ["2007/trainval"], ticks.append)
    download_voc(root, ["2007/trainval", "2007/test", "2012/trainval"])
    assert tree(root) == TRAINVAL | TEST | LATER
    assert server.ranges == [None] * 3
    assert {path.name for path in root.iterdir()} <= {"VOC2007", "VOC2012", ".download.lock"}
    assert (ticks[0].stage, ticks[-1].done, ticks[-1].total) == ("downloading VOC 2007/trainval", 4, 4)


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_transfer_is_resumed(server, root, honours_ranges):
    server.cuts, server.honours_ranges = [5000], honours_ranges
    download_voc(root, ["2007/trainval"])
    assert tree(root) == TRAINVAL and server.ranges == [None, "bytes=5000-"]


def test_a_transfer_that_stalls_is_one_message_and_the_next_call_resumes(server, root):
    server.cuts = [5000, 0]
    with pytest.raises(YoloError, match=r"127\.0\.0\.1.*closed after 5,000.*again to resume"):
        download_voc(root, ["2007/trainval"])
    assert tree(root) == {}
    download_voc(root, ["2007/trainval"])
    assert tree(root) == TRAINVAL and server.ranges[-1] == "bytes=5000-"


def test_a_wrong_checksum_discards_the_download(server, root):
    good = server.archives["2007"]
    server.archives["2007"] = good.replace(b"<annotation/>", b"<annotatiom/>")
    with pytest.raises(YoloError, match="checksum"):
        download_voc(root, ["2007/trainval"])
    assert tree(root) == {}
    server.archives["2007"] = good
    download_voc(root, ["2007/trainval"])
    assert tree(root) == TRAINVAL


def test_an_absent_archive_names_the_status_and_the_way_round(server, root):
    del server.archives["2007"]
    with pytest.raises(YoloError, match=r"404.*unpack that archive yourself"):
        download_voc(root, ["2007/trainval"])


def test_ctrl_c_while_unpacking_leaves_no_tree_and_keeps_the_archive(server, root):
    def interrupt(tick):
        if tick.unit == "file" and tick.done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download_voc(root, ["2007/trainval"], interrupt)
    assert tree(root) == {}
    download_voc(root, ["2007/trainval"])
    assert tree(root) == TRAINVAL and server.ranges == [None, f"bytes={len(server.archives['2007'])}-"]


@pytest.mark.parametrize("failing", ["1.jpg", "1.xml", "train.txt"])
def test_a_disk_fault_while_merging_does_not_mark_the_part_present(server, root, monkeypatch, failing):
    download_voc(root, ["2007/test"])
    replace = Path.replace

    def full_disk(path, target):
        if path.name == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(YoloError, match=r"No space left.*Free some space"):
        download_voc(root, ["2007/trainval"])
    assert not any("train" in name for name in tree(root))


@pytest.mark.parametrize("member", [{"VOC2007/../../stray": b""}, {"stray": b""}, {"VOC2007/link": "../.."}])
def test_only_plain_files_under_the_year_are_extracted(server, root, tmp_path, member):
    server.publish("2007", TRAINVAL | member)
    with pytest.raises(YoloError, match="not a plain file under"):
        download_voc(root, ["2007/trainval"])
    assert tree(tmp_path) == {}


def test_an_unknown_part_lists_the_known_ones(server, root):
    with pytest.raises(YoloError, match=r"2012/test.*2007/trainval, 2007/test, 2012/trainval"):
        download_voc(root, ["2007/test", "2012/test"])
    assert not root.exists()
