"""Runtime V2 restores every session from one snapshot of the warmed-up process."""

import random
import socket
import ssl

from agentcore.server import warm_up


def test_warming_up_opens_no_connection(configure, monkeypatch):
    configure()
    tried = []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: tried.append(address))
    warm_up.warm_up()
    assert tried == []


def test_each_restored_session_draws_random_numbers_of_its_own(monkeypatch):
    seeds, draws, snapshot = [], [], random.getstate()
    monkeypatch.setattr(ssl, "RAND_add", lambda seed, _: seeds.append(seed))
    for _ in range(2):
        random.setstate(snapshot)
        warm_up.after_restore.cache_clear()
        warm_up.after_restore()
        draws.append(random.random())
    assert len({*draws}) == len({*seeds}) == 2
