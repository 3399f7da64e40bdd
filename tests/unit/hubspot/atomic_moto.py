import threading

import pytest


@pytest.fixture
def atomic_puts(monkeypatch):
    """moto checks a condition and then writes, with no lock. DynamoDB does both at once."""
    from moto.dynamodb.models import DynamoDBBackend

    lock, put_item = threading.Lock(), DynamoDBBackend.put_item

    def locked(*args, **kwargs):
        with lock:
            return put_item(*args, **kwargs)

    monkeypatch.setattr(DynamoDBBackend, "put_item", locked)
