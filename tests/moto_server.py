"""moto on loopback, with a DynamoDB that many threads can use at once."""

import logging
import threading
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock


@contextmanager
def serving_moto():
    """Yields its address."""
    from moto.dynamodb.models import DynamoDBBackend, DynamoType
    from moto.dynamodb.responses import DynamoHandler
    from moto.server import ThreadedMotoServer

    lock, call_action = threading.Lock(), DynamoHandler.call_action
    transact = DynamoDBBackend.transact_write_items

    def atomic(handler):
        """moto checks a condition and then writes, with no lock. DynamoDB does both at once."""
        with lock:
            return call_action(handler)

    def on_its_partitions(backend, items):
        """moto copies the whole table for each item, in case it must undo the transaction."""
        name = items[0]["Update"]["TableName"]  # `Table` sends only updates, to one table
        table, keys = backend.get_table(name), [DynamoType(i["Update"]["Key"]["pk"]) for i in items]
        whole = table.items
        table.items = defaultdict(dict, {key: whole[key] for key in keys if key in whole})
        try:
            transact(backend, items)
        finally:
            table = backend.get_table(name)  # the copy, if it was undone
            whole.update(table.items)
            table.items = whole

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    with (
        mock.patch.object(DynamoHandler, "call_action", atomic),
        mock.patch.object(DynamoDBBackend, "transact_write_items", on_its_partitions),
    ):
        server.start()
        try:
            yield "http://{}:{}".format(*server.get_host_and_port())
        finally:
            server.stop()
