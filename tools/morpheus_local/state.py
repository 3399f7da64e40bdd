"""Where a running local deployment is recorded, for other commands to find."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import boto3
import botocore.session
import platformdirs

from morpheus_cdk.settings.stage import LOCAL_SETTINGS
from morpheus_cdk.stages import find_project
from morpheus_llm.aws import Clients
from morpheus_llm.errors import MorpheusError
from morpheus_local.machine import is_alive
from morpheus_local.mcp_servers import with_stand_ins

FORMAT = 1


@dataclass
class Deployment:
    folder: str
    project: str
    pid: int  # of the host, which leads the process group of everything else
    started: float  # tells the host from a later process with the same id
    control_url: str
    env: dict[str, str]  # fake credentials and loopback endpoints
    overrides: dict[str, str] = field(default_factory=dict)  # the `-c` values last deployed
    model: str = "a scripted model"

    @property
    def notice(self) -> str:
        return f"Local stage: emulated AWS, stand-ins for HubSpot and Tavily, and {self.model}."

    @property
    def place(self) -> str:
        """The account and region, as CDK writes them."""
        return f"aws://{self.env['AWS_ACCESS_KEY_ID']}/{self.env['AWS_REGION']}"

    @property
    def environment(self) -> dict[str, str]:
        return without_aws() | self.env

    def settings(self, more: Mapping[str, str] = {}) -> dict[str, str]:
        """The `-c` values that the stage's files need, as they are now, to run here."""
        url = self.control_url.partition("/control/")[0]
        return with_stand_ins({**self.overrides, **more}, Path(self.project), url)

    def clients(self) -> Clients:
        """Nothing of the user's own AWS set-up can lead these to a real account."""

        def endpoint_of(service: str) -> str:
            own = f"AWS_ENDPOINT_URL_{service.upper().replace('-', '_')}"
            return self.env.get(own, self.env["AWS_ENDPOINT_URL"])

        fixed = {"profile": None, "config_file": os.devnull, "credentials_file": os.devnull}
        bare = botocore.session.Session({k: (None, None, v, None) for k, v in fixed.items()})
        keys = (self.env["AWS_ACCESS_KEY_ID"], self.env["AWS_SECRET_ACCESS_KEY"])
        session = boto3.Session(*keys, region_name=self.env["AWS_REGION"], botocore_session=bare)
        plain = {"proxies": {}, "use_fips_endpoint": False, "use_dualstack_endpoint": False}
        return Clients(session, endpoint_of, read_timeout=30, **plain)

    def is_running(self) -> bool:
        return is_alive(self.pid, self.started)

    def save(self) -> None:
        draft = Path(self.folder, "deployment.tmp")
        draft.write_text(json.dumps({"format": FORMAT, **asdict(self)}))
        draft.replace(draft.with_suffix(".json"))


def without_aws() -> dict[str, str]:
    """This process's environment, less whatever names an account or an earlier deploy."""
    dropped = ("AWS_", "CDK_DEFAULT_", LOCAL_SETTINGS)
    return {k: v for k, v in os.environ.items() if not k.startswith(dropped)}


def state_folder(project: Path | None = None) -> Path:
    """One for each project. It is always a subfolder, since stopping deletes it."""
    if home := os.environ.get("MORPHEUS_HOME"):
        return Path(home).resolve() / "local-deployment"
    name = hashlib.sha256(bytes((project or find_project()).resolve())).hexdigest()[:12]
    return platformdirs.user_state_path("morpheus") / name


def find_deployment(project: Path | None = None) -> Deployment | None:
    """The one on record, which a crash or a restart may have ended."""
    try:
        saved = json.loads((state_folder(project) / "deployment.json").read_text())
    except FileNotFoundError:
        return None
    if saved.pop("format") != FORMAT:
        raise MorpheusError(
            "not_configured",
            "Another version of Morpheus started the local stage. Stop it with that version.",
        )
    return Deployment(**saved)


def load_deployment(project: Path | None = None) -> Deployment:
    if (deployment := find_deployment(project)) and deployment.is_running():
        return deployment
    raise MorpheusError(
        "not_configured",
        "The local stage is not running. Run `morpheus local up`, or name another with --stage.",
    )
