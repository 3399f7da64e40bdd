"""Which of the waiting forks `morpheus dev` gives an edit to."""

import json
from types import SimpleNamespace
from unittest import mock

import pytest

from morpheus_local.dev.next_version import NextVersion

FILES = dict.fromkeys(
    ["agentcore.server.app", "agentcore.personas", "agentcore.needs.discovery", "acme"], b"old"
)


@pytest.mark.parametrize(
    ("edited", "runtime_has", "needs_has"),
    [
        ("acme", "agentcore.personas", "agentcore.needs.discovery"),
        ("agentcore.personas", "agentcore.server.app", "agentcore.needs.discovery"),
        ("agentcore.server.app", None, "agentcore.needs.discovery"),
        ("agentcore.needs.discovery", "agentcore.personas", None),
    ],
)
def test_an_edit_goes_to_the_furthest_fork_that_has_not_read_it(
    tmp_path, edited, runtime_has, needs_has
):
    forks = []

    def fork(job, folder, ahead, **_):  # here a module is a file of the same name
        forks.append(mock.Mock(read=ahead, **{"answer.return_value": json.dumps(ahead)}))
        return forks[-1]

    server = SimpleNamespace(fork=fork, scratch=tmp_path, packages=tmp_path)
    version = NextVersion(server, FILES, "us-east-1", ())
    version.become(FILES | {edited: b"new"})
    for chosen, has in ((version.runtime, runtime_has), (version.needs, needs_has)):
        assert edited not in chosen.read and (has in chosen.read if has else chosen.read == [])
    assert {each for each in forks if not each.close.called} == {version.runtime, version.needs}
    assert (version.folder / edited).read_bytes() == b"new"
