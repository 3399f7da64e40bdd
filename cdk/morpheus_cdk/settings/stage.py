"""Everything that can be set for a stage, with its default."""

import difflib
import platform
import re
import sys
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from agentcore.config.settings import RuntimeSettings
from morpheus_cdk.settings.evals import Evals
from morpheus_cdk.settings.names import slug_of
from morpheus_cdk.settings.pipeline import Pipeline
from morpheus_llm.settings import OWN_SECRETS, SecretName, Settings
from morpheus_sales.settings import EnrichmentSettings

Architecture = Literal["arm64", "x86_64"]
ENDPOINT = "live"  # the runtime endpoint that callers use
CANDIDATE = "candidate"  # the one on which a version is tested first
START_SECONDS = 120  # what AgentCore allows a runtime's code for starting
SMOKE_ACTOR = "morpheus-smoke-test"
RUNTIME_LOGS = "/aws/bedrock-agentcore/runtimes/"  # then the runtime's id and the endpoint
# glibc spreads threads over many heaps, and each keeps what it has freed. Python's threads take
# turns, so one heap does.
MALLOC_SETTINGS = {"MALLOC_ARENA_MAX": "1"}
# The variable in which `morpheus local env` gives the CDK app the local stage's `-c` values.
LOCAL_SETTINGS = "MORPHEUS_LOCAL_SETTINGS"

# Where AWS offers both AgentCore Memory and Runtime V2. The list grows, so another only warns.
AGENTCORE_REGIONS = (
    *("us-east-1", "us-east-2", "us-west-2", "ca-central-1", "sa-east-1"),
    *("eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3"),
    *("ap-northeast-1", "ap-northeast-2", "ap-south-1", "ap-southeast-1", "ap-southeast-2"),
)
_REGION = (
    r"(af|ap|ca|eu|il|me|mx|sa|us|us-gov)-(central|(north|south)?(east|west)|north|south)-[1-9]"
)
_ARN = r"arn:aws[a-z-]*"

ModelId = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.:/@-]{2,250}$")]
SubnetId = Annotated[str, Field(pattern=r"^subnet-[0-9a-f]{8,17}$")]
SecurityGroupId = Annotated[str, Field(pattern=r"^sg-[0-9a-f]{8,17}$")]
SecretArn = Annotated[
    str,
    Field(
        pattern=rf"^{_ARN}:secretsmanager:[a-z0-9-]+:\d{{12}}:secret:[\w/+=.@-]+-\w{{6}}$",
        max_length=256,  # three of them must fit in the runtime's 1.5 KB environment
    ),
]
LONGEST_ARN_WITH_WEB = 200
TagKey = Annotated[str, Field(pattern=r"^[a-zA-Z0-9 .:/=+@_-]{1,128}$")]
TagValue = Annotated[
    str, Field(pattern=r"^[a-zA-Z0-9 .:/=+@_-]{1,256}$", coerce_numbers_to_str=True)
]


def this_machine() -> dict[str, str]:
    """The settings for bundles that run here."""
    return {
        "architecture": "arm64" if platform.machine() in ("arm64", "aarch64") else "x86_64",
        "bundle_os": "macos" if sys.platform == "darwin" else "linux",
    }


class Memory(Settings):
    expiry_days: int = Field(default=90, ge=7, le=365)
    """How long a conversation's turns are kept."""


class Runtime(Settings):
    platform_version: Literal["V1", "V2"] = "V2"
    """V2 starts each session from a snapshot of the warmed-up process."""
    idle_seconds: int = Field(default=900, ge=60, le=28_800)
    """A session ends after this long without a request."""
    lifetime_seconds: int = Field(default=28_800, ge=60, le=28_800)
    """A session ends after this long in any case."""
    tracing: bool = True
    """Send OpenTelemetry traces to X-Ray."""
    rollback_models: tuple[ModelId, ...] = ()
    """Ids of models that stay granted, for the earlier version that a rollback would restore."""
    rollback_scorer_models: tuple[ModelId, ...] = ()
    """The same, for enrichment's scorer."""

    @model_validator(mode="after")
    def _idle_fits_in_lifetime(self) -> Self:
        if self.idle_seconds > self.lifetime_seconds:
            raise ValueError("idle_seconds must not exceed lifetime_seconds")
        return self


class Guardrail(Settings):
    enabled: bool = False
    """Screen the runtime's model calls with a Bedrock Guardrail."""


class Monitoring(Settings):
    alarm_email: str = Field(default="", pattern=r"^([^@\s]+@[^@\s]+\.[^@\s]+)?$")
    """An address to subscribe to the alarm topic. AWS mails it a link to confirm."""
    hourly_cost_alarm_usd: float = Field(default=20, gt=0, le=1_000_000)
    """Raise an alarm when models are estimated to have cost more than this in an hour."""
    monthly_budget_usd: int = Field(default=0, ge=0, le=1_000_000_000)
    """Notify the alarm topic as the whole account's bill nears this. 0 makes no budget."""
    transaction_search: bool = False
    """Turn on Transaction Search, which traces need, for the whole account in this region."""


class Network(Settings):
    subnet_ids: tuple[SubnetId, ...] = Field(default=(), max_length=16)
    """Run the runtime and the Lambdas in these private subnets. They need a NAT gateway."""
    security_group_ids: tuple[SecurityGroupId, ...] = Field(default=(), max_length=5)
    """Security groups that allow outbound HTTPS from those subnets."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.subnet_ids) != bool(self.security_group_ids):
            raise ValueError("give both subnet_ids and security_group_ids, or neither")
        return self


KeyArn = Annotated[str, Field(pattern=rf"^({_ARN}:kms:[a-z0-9-]+:\d{{12}}:key/[\w-]+)?$")]


class Existing(Settings):
    kms_key_arn: KeyArn = ""
    """Encrypt data with this key. Its policy must let the account's IAM policies grant its use."""
    secrets: dict[SecretName, SecretArn] = Field(default={})
    """Complete ARNs of secrets to use in place of new ones, by the secret's name."""
    guardrail_arn: str = Field(
        default="", pattern=rf"^({_ARN}:bedrock:[a-z0-9-]+:\d{{12}}:guardrail/[a-z0-9]+)?$"
    )
    """Use this guardrail in place of ours, whatever `guardrail.enabled` says."""
    guardrail_version: str = Field(default="", pattern=r"^([1-9]\d*)?$", coerce_numbers_to_str=True)
    """That guardrail's version, a number."""
    guardrail_key_arn: KeyArn = ""
    """The key that encrypts that guardrail, if it is your own. The runtime must decrypt with it."""
    github_oidc_provider: bool = False
    """The account already has GitHub's OIDC provider, of which it can hold only one."""


class Smoke(Settings):
    actor: str = Field(default=SMOKE_ACTOR, min_length=1, max_length=256)
    """Whom the smoke test calls as. With a rep's email, it also tests that rep's queue."""
    inputs: dict[str, dict[str, JsonValue]] = Field(default={})
    """An input for a workflow, by its name. The smoke test then runs it, even if it might write."""
    skip: tuple[str, ...] = ()
    """Workflows that the smoke test must not run in this stage."""


class Stage(RuntimeSettings):
    name: str
    account: str = Field(default="", pattern=r"^([0-9]{12})?$", coerce_numbers_to_str=True)
    """The only AWS account that this stage may be deployed to. Empty allows any."""
    region: str = "us-east-1"
    """The AWS region. Inference profiles and their grants follow it."""
    disposable: bool = False
    """Let `cdk destroy` delete the data. Otherwise it is retained, and the stacks are protected."""
    architecture: Architecture = "arm64"
    """The processor that bundles are built for. A runtime on x86_64 needs platform V2."""
    bundle_os: Literal["linux", "macos"] = "linux"
    """AWS runs Linux. A local deployment on a Mac sets this to `macos`."""
    log_retention_days: Literal[1, 3, 5, 7, 14, 30, 60, 90, 180, 365, 731, 1827, 3653] = 30
    """How long every log group keeps its lines."""
    tags: dict[TagKey, TagValue] = Field(default={}, max_length=40)
    """Tags for every resource that takes them. `stage` is added unless you give it."""
    permissions_boundary: str = Field(
        default="", pattern=rf"^({_ARN}:iam::\d{{12}}:policy/[\w+=,.@/-]+|[\w+=,.@-]{{0,128}})$"
    )
    """The name or ARN of a managed policy to set as every role's boundary."""
    bootstrap_qualifier: str = Field(default="hnb659fds", pattern=r"^[a-z0-9-]{1,10}$")
    """The qualifier given to `cdk bootstrap`."""
    memory: Memory = Memory()
    runtime: Runtime = Runtime()
    guardrail: Guardrail = Guardrail()
    enrichment: EnrichmentSettings = EnrichmentSettings()
    monitoring: Monitoring = Monitoring()
    network: Network = Network()
    existing: Existing = Existing()
    pipeline: Pipeline = Pipeline()
    smoke: Smoke = Smoke()
    evals: Evals = Evals()

    @property
    def is_copy(self) -> bool:
        return "@" in self.name

    @property
    def slug(self) -> str:
        """The stage in a resource's name, where a copy's own name would not be allowed."""
        return slug_of(self.name)

    @property
    def has_guardrail(self) -> bool:
        return self.guardrail.enabled or bool(self.existing.guardrail_arn)

    def stack_name(self, part: str) -> str:
        return f"Morpheus-{self.slug}-{part}"

    def assets_bucket(self, account: str) -> str:
        """Where `cdk deploy` uploads the bundles."""
        return f"cdk-{self.bootstrap_qualifier}-assets-{account}-{self.region}"

    @property
    def agentcore_name(self) -> str:
        """AgentCore's names take no hyphens. Stage names take no underscores, so none collide."""
        return f"morpheus_{self.slug.replace('-', '_')}"

    @property
    def runtime_log_prefix(self) -> str:
        """Starts the name of every runtime log group that this stage has had."""
        return f"{RUNTIME_LOGS}{self.agentcore_name}-"

    @property
    def web_runtime_name(self) -> str:
        """No stage's name has two hyphens in a row, so this is no other stage's runtime."""
        return f"{self.agentcore_name}__web"

    @property
    def web_log_prefix(self) -> str:
        return f"{RUNTIME_LOGS}{self.web_runtime_name}-"

    @property
    def log_prefixes(self) -> list[str]:
        """One for each of the stage's runtimes."""
        return [self.runtime_log_prefix, *[self.web_log_prefix] * self.has_web_runtime]

    @property
    def all_tags(self) -> dict[str, str]:
        has_stage = "stage" in map(str.lower, self.tags)
        return self.tags if has_stage else self.tags | {"stage": self.name}

    @field_validator("region")
    @classmethod
    def _is_region(cls, region: str) -> str:
        if not re.fullmatch(_REGION, region):
            nearest = difflib.get_close_matches(region.lower(), AGENTCORE_REGIONS, n=1, cutoff=0)[0]
            raise ValueError(f"{region} is not an AWS region; did you mean {nearest}?")
        return region

    @field_validator("log_retention_days", mode="before")
    @classmethod
    def _may_be_quoted(cls, days: object) -> object:
        """As any other number may be. pydantic converts no text to a choice among numbers."""
        return int(days) if isinstance(days, str) and re.fullmatch("[0-9]{1,9}", days) else days

    @field_validator("tags")
    @classmethod
    def _tags_are_ours(cls, tags: dict[str, str]) -> dict[str, str]:
        if any(key.lower().startswith("aws:") for key in tags):
            raise ValueError("AWS reserves tags that start with aws:")
        if len({key.lower() for key in tags}) < len(tags):
            raise ValueError(f"IAM refuses keys that differ only in case: {', '.join(tags)}")
        return tags

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        on_aws = self.name != "local"  # the local stage runs on whatever this machine has
        if on_aws and self.architecture == "x86_64" and self.runtime.platform_version == "V1":
            raise ValueError('architecture "x86_64" needs runtime.platform_version "V2"')
        if bool(self.existing.guardrail_arn) != bool(self.existing.guardrail_version):
            raise ValueError("give both existing.guardrail_arn and existing.guardrail_version")
        if unknown := self.existing.secrets.keys() - self.all_secrets.keys():
            names = ", ".join(self.all_secrets)
            raise ValueError(f"existing.secrets.{min(unknown)} is none of the secrets: {names}")
        for name in OWN_SECRETS if self.web.enabled else ():
            if len(self.existing.secrets.get(name, "")) > LONGEST_ARN_WITH_WEB:
                raise ValueError(
                    f"with the web app, the runtime's environment has room for an ARN of"
                    f" {LONGEST_ARN_WITH_WEB} characters. Use a secret with a shorter name for"
                    f" existing.secrets.{name}"
                )
        arns = self.existing.model_dump(
            include={"kms_key_arn", "guardrail_arn", "guardrail_key_arn"}
        )
        arns |= {f"secrets.{name}": arn for name, arn in self.existing.secrets.items()}
        for key, arn in arns.items():
            if arn and arn.split(":")[3] != self.region:
                raise ValueError(f"existing.{key} must be in the stage's region, {self.region}")
        return self
