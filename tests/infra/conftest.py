import pytest

from tests.infra.synthesis import EVERYTHING, synthesize


@pytest.fixture(scope="session")
def synth():
    return synthesize


@pytest.fixture(scope="session")
def dev():
    return synthesize("dev")


@pytest.fixture(scope="session")
def prod():
    return synthesize("prod")


@pytest.fixture(scope="session")
def everything():
    """Prod in Frankfurt, with every option that adds a resource or a grant turned on."""
    return synthesize("prod", **EVERYTHING)
