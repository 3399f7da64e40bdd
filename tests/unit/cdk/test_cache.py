import os

import pytest

from morpheus_cdk.bundling import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MORPHEUS_BUNDLE_CACHE", str(tmp_path))
    return tmp_path


def test_a_build_that_fails_leaves_nothing_and_one_that_works_is_not_repeated():
    def fail(path):
        path.write_text("half")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        cache.cached("bundle-a.zip", fail)
    cache.cached("bundle-a.zip", lambda path: path.write_text("whole"))
    assert cache.cached("bundle-a.zip", fail).read_text() == "whole"


def test_the_bundles_that_were_used_last_are_kept_and_so_are_all_packages(folder, monkeypatch):
    monkeypatch.setitem(cache.KEPT, "bundle-*.zip", 2)

    def use(name):
        return cache.cached(f"{name}.zip", lambda path: path.touch())

    for age, name in enumerate(["packages-a", "bundle-a", "bundle-b"]):
        os.utime(use(name), (age, age))
    use("bundle-a")
    use("bundle-c")
    assert {path.stem for path in folder.glob("*.zip")} == {"packages-a", "bundle-a", "bundle-c"}
