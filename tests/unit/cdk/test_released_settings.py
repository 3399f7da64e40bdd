"""`released_stage.toml` gives a value to each setting of commit 5b9f224, which loads it."""

import tomllib
from pathlib import Path

from morpheus_cdk.stages import load_stage

TEXT = Path(__file__).with_name("released_stage.toml").read_text()


def leaves(values, prefix=""):
    for key, value in values.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_a_stage_file_of_the_first_release_means_the_same(project):
    stage = load_stage("prod", {}, project(base="", prod=TEXT))
    given, loaded = dict(leaves(tomllib.loads(TEXT))), dict(leaves(stage.model_dump(mode="json")))
    assert {key: loaded.get(key) for key in given} == given
