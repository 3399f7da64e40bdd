"""What the web app's page sends, without a browser."""

import base64
import hashlib
import html
import re
import secrets
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

import httpx2

from morpheus_local.standins.credentials import PASSWORD
from tests.conftest import SESSION_HEADER


class Browser:
    """It knows only the page's address, and finds the rest as the page does."""

    def __init__(self, url):
        self.url, self.tokens = url, {}
        self.http = httpx2.Client(headers={"Origin": url}, timeout=120, verify=False)
        self.config = self.http.get(f"{url}/config.json").json()
        self.auth = self.config["auth"]
        self.discovery = self.http.get(self.auth["discoveryUrl"]).json()
        self._verifier = secrets.token_urlsafe(48)

    def authorize(self, **changes):
        digest = hashlib.sha256(self._verifier.encode()).digest()
        query = {
            "client_id": self.auth["clientId"],
            "redirect_uri": f"{self.url}/callback",
            "response_type": "code",
            "scope": self.auth["scope"],
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return self.http.get(self.discovery["authorization_endpoint"], params=query | changes)

    def sign_in(self, email, password=PASSWORD, **changes):
        """Leaves `tokens` empty if the login page refuses."""
        form = self.authorize(**changes)
        fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form.text)
        typed = {name: html.unescape(value) for name, value in fields}
        typed |= {"username": email, "password": password}
        if back := self.http.post(urljoin(str(form.url), "/login"), data=typed).next_request:
            code = dict(parse_qsl(urlsplit(str(back.url)).query))["code"]
            proof = {"code_verifier": self._verifier, "redirect_uri": f"{self.url}/callback"}
            reply = self.post("token", grant_type="authorization_code", code=code, **proof)
            self.tokens = reply.raise_for_status().json()
        return self

    def refresh(self):
        token = self.tokens["refresh_token"]
        reply = self.post("token", grant_type="refresh_token", refresh_token=token)
        self.tokens |= reply.json() if reply.is_success else {}
        return reply

    def post(self, endpoint, **form):
        url = self.discovery[f"{endpoint}_endpoint"]
        return self.http.post(url, data={"client_id": self.auth["clientId"], **form})

    def invoke(self, payload, token=None):
        arn, qualifier = quote(self.config["runtimeArn"], safe=""), self.config["qualifier"]
        return self.http.post(
            f"{self.config['endpoint']}/runtimes/{arn}/invocations?qualifier={qualifier}",
            json=payload,
            headers={
                "Authorization": f"Bearer {token or self.tokens['id_token']}",
                SESSION_HEADER: secrets.token_hex(20),
            },
        )
