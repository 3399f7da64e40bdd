"""What the stand-ins offer a browser."""

import httpx2
import pytest

from morpheus_local.standins.server import StandIns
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


def test_the_page_keeps_its_port_over_a_restart_and_takes_another_if_that_is_in_use():
    with StandIns() as first:
        port = int(first.page_url.rpartition(":")[2])
        assert "[stand-in]" in httpx2.get(first.page_url, verify=False).text
        with StandIns(port) as second:
            assert second.page_url != first.page_url
    with StandIns(port) as again:
        assert again.page_url == first.page_url
