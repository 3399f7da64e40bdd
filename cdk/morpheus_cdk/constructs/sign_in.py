"""Where the web app's users sign in: a Cognito user pool of ours, or the company's issuer."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from aws_cdk import CfnOutput, Stack
from aws_cdk import aws_cognito as cognito
from constructs import Construct

from agentcore.config.settings import PERSONA_ATTRIBUTE, TOKEN_MINUTES
from morpheus_cdk.constructs.data import stack_uuid
from morpheus_cdk.constructs.policy import exempt
from morpheus_cdk.constructs.shared import shared
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stateful import USER_POOL

DISCOVERY = "/.well-known/openid-configuration"
# Without `profile`, the ID token would lack the persona. With Cognito's admin scope, the access
# token could change the user's attributes.
SCOPES = ("openid", "email", "profile")
SIGN_IN_HOURS = 12

Pool = cognito.CfnUserPool
Client = cognito.CfnUserPoolClient


@dataclass(frozen=True)
class SignIn:
    issuer: str
    client_id: str
    audience: str
    scope: str
    token: str

    @property
    def discovery_url(self) -> str:
        return self.issuer + DISCOVERY


def add_sign_in(scope: Construct, stage: Stage, urls: list[str]) -> SignIn:
    """`urls` are the page's addresses, and invitations name the first."""
    if stage.has_user_pool:
        return UserPool(scope, "Users", stage=stage, urls=urls).sign_in
    oidc = stage.web.oidc
    audience = oidc.audience or oidc.client_id
    return SignIn(_own_issuer(stage), oidc.client_id, audience, oidc.scope, oidc.token)


def sign_in_origins(stage: Stage) -> list[str]:
    """The origins that the page calls. They cannot come from the pool, which names the page."""
    if stage.has_user_pool:
        pages = f"https://{_domain_prefix()}.auth.{stage.region}.amazoncognito.com"
        return [_cognito_origin(stage), pages]
    issuer = urlsplit(_own_issuer(stage))
    return [f"{issuer.scheme}://{issuer.netloc}", *stage.web.oidc.origins]


def _own_issuer(stage: Stage) -> str:
    issuer = stage.web.oidc if stage.has_web_runtime else stage.identity
    return issuer.discovery_url.removesuffix(DISCOVERY)


def _cognito_origin(stage: Stage) -> str:
    return f"https://cognito-idp.{stage.region}.amazonaws.com"


def _domain_prefix() -> str:
    """All accounts share these. A stage's name could hold `aws`, which Cognito refuses."""
    return f"morpheus-{stack_uuid()}"


class UserPool(Construct):
    def __init__(self, scope: Construct, id: str, *, stage: Stage, urls: list[str]) -> None:
        super().__init__(scope, id)
        pool = self._pool(stage, urls[0])
        client = self._client(pool, urls)
        cognito.CfnUserPoolDomain(
            self, "Domain", user_pool_id=pool.ref, domain=_domain_prefix(), managed_login_version=1
        )
        CfnOutput(Stack.of(self), "UserPoolId", value=pool.ref)
        CfnOutput(Stack.of(self), "WebClientId", value=client.ref)
        issuer = f"{_cognito_origin(stage)}/{shared(self, pool.ref)}"
        client_id = shared(self, client.ref)
        self.sign_in = SignIn(issuer, client_id, client_id, " ".join(SCOPES), "id")

    def _pool(self, stage: Stage, url: str) -> Pool:
        """Cognito cannot change a pool's user names or its schema, but can add to the schema."""
        attribute = Pool.SchemaAttributeProperty
        persona = PERSONA_ATTRIBUTE.removeprefix("custom:")
        by_email = Pool.RecoveryOptionProperty(name="verified_email", priority=1)
        pool = Pool(
            self,
            "Resource",
            user_pool_name=stage.stack_name("Users"),
            deletion_protection="INACTIVE" if stage.disposable else "ACTIVE",
            # The runtime and the page name the issuer in this form.
            issuer_configuration=Pool.IssuerConfigurationProperty(type="ORIGINAL"),
            username_attributes=["email"],
            username_configuration=Pool.UsernameConfigurationProperty(case_sensitive=False),
            schema=[
                attribute(name="email", attribute_data_type="String", required=True, mutable=False),
                attribute(name=persona, attribute_data_type="String", mutable=True),
            ],
            admin_create_user_config=Pool.AdminCreateUserConfigProperty(
                allow_admin_create_user_only=True, invite_message_template=_invitation(url)
            ),
            auto_verified_attributes=["email"],
            account_recovery_setting=Pool.AccountRecoverySettingProperty(
                recovery_mechanisms=[by_email]
            ),
            policies=Pool.PoliciesProperty(
                password_policy=Pool.PasswordPolicyProperty(
                    minimum_length=12,
                    require_lowercase=True,
                    require_uppercase=True,
                    require_numbers=True,
                    require_symbols=True,
                    temporary_password_validity_days=7,
                )
            ),
            mfa_configuration="ON" if stage.web.mfa else "OFF",
            enabled_mfas=["SOFTWARE_TOKEN_MFA"] if stage.web.mfa else None,
        )
        pool.override_logical_id(USER_POOL)
        exempt(
            pool, "COG8", "The Plus plan is billed for every user, and ours are few and invited."
        )
        if not stage.web.mfa:
            exempt(pool, "COG2", "The setting web.mfa turns it on.")
        return pool

    def _client(self, pool: Pool, urls: list[str]) -> Client:
        return Client(
            self,
            "Client",
            user_pool_id=pool.ref,
            client_name="web",
            generate_secret=False,
            supported_identity_providers=["COGNITO"],
            allowed_o_auth_flows_user_pool_client=True,
            allowed_o_auth_flows=["code"],
            allowed_o_auth_scopes=[*SCOPES],
            callback_ur_ls=[f"{url}/callback" for url in urls],
            logout_ur_ls=[f"{url}/" for url in urls],
            # Unset, it allows signing in through the API, whose tokens have the admin scope.
            explicit_auth_flows=["ALLOW_REFRESH_TOKEN_AUTH"],
            read_attributes=["email", "email_verified", PERSONA_ATTRIBUTE],
            # An empty list means all. Cognito insists on the required one, which is immutable.
            write_attributes=["email"],
            prevent_user_existence_errors="ENABLED",
            enable_token_revocation=True,
            id_token_validity=TOKEN_MINUTES,
            access_token_validity=TOKEN_MINUTES,
            refresh_token_validity=SIGN_IN_HOURS,
            token_validity_units=Client.TokenValidityUnitsProperty(
                id_token="minutes", access_token="minutes", refresh_token="hours"
            ),
        )


def _invitation(url: str) -> Pool.InviteMessageTemplateProperty:
    """Cognito's own names no address, and puts a full stop after the password."""
    lines = (
        f'Sign in to Morpheus at <a href="{url}">{url}</a> within seven days.',
        "Email: {username}",
        "Temporary password: {####}",
    )
    return Pool.InviteMessageTemplateProperty(
        email_subject="Your invitation to Morpheus",
        email_message="".join(f"<p>{line}</p>" for line in lines),
    )
