"""What the runtime's stand-in lets a browser do."""

import httpx2
import pytest

from tests.conftest import SESSION_HEADER

PAGE = "http://localhost:20001"
PATH = "/runtimes/arn%3Aaws%3Abedrock-agentcore%3Aus-east-1%3A0%3Aruntime%2Fnone/invocations"


def preflight(standins, origin, headers):
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": headers}
    return httpx2.options(standins.url + PATH, headers={"Origin": origin, **asked}, verify=False)


def test_a_preflight_needs_no_token_and_uses_up_no_fault(standins):
    standins["runtime"].fail("500")
    reply = preflight(standins, PAGE, f"authorization,content-type,{SESSION_HEADER.lower()}")
    assert reply.status_code == 200 and reply.headers["access-control-allow-origin"] == PAGE
    assert "access-control-allow-credentials" not in reply.headers
    assert standins["runtime"].faults[0].times == 1


@pytest.mark.parametrize(
    ("origin", "headers"),
    [(PAGE, "authorization,x-persona"), ("http://localhost.site.example", "authorization")],
)
def test_another_header_or_another_site_is_refused(standins, origin, headers):
    assert preflight(standins, origin, headers).status_code == 400


def test_a_page_can_read_an_error(standins):
    standins["runtime"].fail("429")
    for status in (429, 404):
        reply = httpx2.post(standins.url + PATH, headers={"Origin": PAGE}, json={}, verify=False)
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, PAGE)
