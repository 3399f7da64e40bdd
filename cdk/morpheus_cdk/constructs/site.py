"""The web app's address: a private bucket behind CloudFront, and the Lambda that fills it.

It is in the State stack because a new distribution has a new address, which invitations,
bookmarks and phone systems hold. The Runtime stack says which page it serves.
"""

from pathlib import Path
from typing import Any

from aws_cdk import CfnOutput, CustomResource, Duration, RemovalPolicy, Stack, Token
from aws_cdk import aws_cloudfront as cloudfront
from aws_cdk import aws_iam as iam
from aws_cdk import aws_s3 as s3
from constructs import Construct

from morpheus_cdk.bundling.bundler import Bundler
from morpheus_cdk.constructs.data import stack_uuid
from morpheus_cdk.constructs.function import script_function
from morpheus_cdk.constructs.l1 import resource_of
from morpheus_cdk.constructs.policy import allow, arn, exempt
from morpheus_cdk.constructs.shared import shared
from morpheus_cdk.constructs.sign_in import add_sign_in, sign_in_origins
from morpheus_cdk.settings.stage import Stage
from morpheus_cdk.stateful import PAGE_BUCKET

HANDLER = Path(__file__).with_name("page_files.py")
# Cache policies that AWS manages, with the same ids in every account.
NEVER_CACHED = "4135ea2d-6df8-44a3-9df3-4b5a84be39ad"
CACHED_AND_COMPRESSED = "658327ea-f89d-4fab-a63d-7e88639e58f6"
# An error page would do this too, but also for a missing asset and for a request that WAF blocks.
SERVE_INDEX = """function handler(event) {
  event.request.uri = "/index.html";
  return event.request;
}"""

Cfn = cloudfront.CfnDistribution
Headers = cloudfront.CfnResponseHeadersPolicy


def agentcore_origin(stage: Stage) -> str:
    return f"https://bedrock-agentcore.{stage.region}.amazonaws.com"


def content_security_policy(stage: Stage) -> str:
    """The origins stay apart in the template, so that a gated deploy can keep the live page's."""
    own = [f"{kind}-src 'self'" for kind in ("script", "style", "img")]
    none = [f"{name} 'none'" for name in ("frame-ancestors", "base-uri", "form-action")]
    no_markup = ["require-trusted-types-for 'script'", "trusted-types 'none'"]
    fixed = "; ".join(["default-src 'none'", *own, *none, *no_markup, "connect-src 'self'"])
    origins = [agentcore_origin(stage), *sign_in_origins(stage)]
    return Token.as_string({"Fn::Join": [" ", [fixed, *origins]]})


class Site(Construct):
    def __init__(self, scope: Construct, id: str, *, stage: Stage, bundler: Bundler) -> None:
        super().__init__(scope, id)
        self._stage = stage
        self._name = f"morpheus-{stack_uuid()}"  # CloudFront's names span an account's regions
        self.bucket = self._bucket()
        distribution = self._distribution()
        self._let_cloudfront_read(distribution)
        self.bucket_name = shared(self, self.bucket.bucket_name)
        self.service_token = shared(self, self._add_page_function(bundler))
        hosts = filter(None, (stage.web.domain, distribution.attr_domain_name))
        urls = [f"https://{host}" for host in hosts]
        self.sign_in = add_sign_in(self, stage, urls)
        CfnOutput(Stack.of(self), "WebUrl", value=urls[0])
        CfnOutput(Stack.of(self), "WebBucketName", value=self.bucket.bucket_name)
        if stage.web.domain:
            CfnOutput(Stack.of(self), "WebDnsTarget", value=distribution.attr_domain_name)

    def _bucket(self) -> s3.Bucket:
        bucket = s3.Bucket(
            self,
            "Bucket",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        resource = resource_of(bucket, s3.CfnBucket)
        resource.override_logical_id(PAGE_BUCKET)
        exempt(bucket, "S1", "It holds only the page's code, which anyone may download.")
        return bucket

    def _let_cloudfront_read(self, distribution: Cfn) -> None:
        """Only what is published. A page that is not live yet waits in its version's folder."""
        source = arn(self, "cloudfront", f"distribution/{distribution.ref}", region="")
        published = ("index.html", "config.json", "assets/*")
        self.bucket.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudfront.amazonaws.com")],
                actions=["s3:GetObject"],
                resources=[self.bucket.arn_for_objects(key) for key in published],
                conditions={"StringEquals": {"AWS:SourceArn": source}},
            )
        )

    def _distribution(self) -> Cfn:
        web = self._stage.web
        every_path: dict[str, Any] = {
            "target_origin_id": "files",
            "viewer_protocol_policy": "redirect-to-https",
            "response_headers_policy_id": self._headers().ref,
            "compress": True,
        }
        certificate = Cfn.ViewerCertificateProperty(
            acm_certificate_arn=web.certificate_arn,
            ssl_support_method="sni-only",
            minimum_protocol_version="TLSv1.2_2021",
        )
        paths = {"/assets/*": CACHED_AND_COMPRESSED, "/config.json": NEVER_CACHED}
        config = Cfn.DistributionConfigProperty(
            enabled=True,
            comment=self._stage.stack_name("Web"),
            http_version="http2and3",
            origins=[self._origin()],
            default_cache_behavior=Cfn.DefaultCacheBehaviorProperty(
                cache_policy_id=NEVER_CACHED,
                function_associations=[self._serve_index()],
                **every_path,
            ),
            cache_behaviors=[
                Cfn.CacheBehaviorProperty(path_pattern=path, cache_policy_id=policy, **every_path)
                for path, policy in paths.items()
            ],
            aliases=[web.domain] if web.domain else None,
            viewer_certificate=certificate if web.domain else None,
            web_acl_id=web.acl_arn or None,
        )
        distribution = Cfn(self, "Distribution", distribution_config=config)
        exempt(distribution, "CFR1", "Reps travel, and the page's files hold no data.")
        exempt(distribution, "CFR3", "A screen pop's address holds a contact's phone number.")
        if not web.acl_arn:
            exempt(distribution, "CFR2", "The setting web.acl_arn adds one.")
        if not web.domain:
            exempt(distribution, "CFR4", "CloudFront's own certificate has a fixed TLS policy.")
        return distribution

    def _origin(self) -> Cfn.OriginProperty:
        control = cloudfront.CfnOriginAccessControl
        config = control.OriginAccessControlConfigProperty(
            name=self._name,
            origin_access_control_origin_type="s3",
            signing_behavior="always",
            signing_protocol="sigv4",
        )
        access = control(self, "Access", origin_access_control_config=config)
        return Cfn.OriginProperty(
            id="files",
            domain_name=self.bucket.bucket_regional_domain_name,
            origin_access_control_id=access.attr_id,
            s3_origin_config=Cfn.S3OriginConfigProperty(origin_access_identity=""),
        )

    def _serve_index(self) -> Cfn.FunctionAssociationProperty:
        function = cloudfront.CfnFunction(
            self,
            "ServeIndex",
            name=self._name,
            auto_publish=True,
            function_code=SERVE_INDEX,
            function_config=cloudfront.CfnFunction.FunctionConfigProperty(
                comment="Every screen is the same page", runtime="cloudfront-js-2.0"
            ),
        )
        return Cfn.FunctionAssociationProperty(
            event_type="viewer-request", function_arn=function.attr_function_arn
        )

    def _headers(self) -> Headers:
        security = Headers.SecurityHeadersConfigProperty(
            content_security_policy=Headers.ContentSecurityPolicyProperty(
                content_security_policy=content_security_policy(self._stage), override=True
            ),
            strict_transport_security=Headers.StrictTransportSecurityProperty(
                access_control_max_age_sec=2 * 365 * 86_400, override=True
            ),
            content_type_options=Headers.ContentTypeOptionsProperty(override=True),
            referrer_policy=Headers.ReferrerPolicyProperty(
                referrer_policy="no-referrer", override=True
            ),
        )
        config = Headers.ResponseHeadersPolicyConfigProperty(
            name=self._name, security_headers_config=security
        )
        return Headers(self, "Headers", response_headers_policy_config=config)

    def _add_page_function(self, bundler: Bundler) -> str:
        stage = self._stage
        page_function = script_function(self, "Keeper", stage, bundler, HANDLER)
        allow(page_function.role, ["s3:ListBucket"], [self.bucket.bucket_arn])
        allow(
            page_function.role,
            ["s3:DeleteObject", "s3:GetObject", "s3:PutObject"],
            [self.bucket.arn_for_objects("*")],
            why_wildcard="It keeps every file in the page's bucket.",
        )
        assets = stage.assets_bucket(Stack.of(self).account)
        allow(
            page_function.role,
            ["s3:GetObject"],
            [arn(self, "s3", f"{assets}/*.zip", region="", account="")],
            why_wildcard="Each page's zip is named by its hash, and a rollback reads the last one.",
        )
        CustomResource(
            self,
            "Contents",
            resource_type="Custom::PageBucket",
            service_token=page_function.function.function_arn,
            service_timeout=Duration.minutes(10),
            properties={"Bucket": self.bucket.bucket_name},
        )
        return page_function.function.function_arn
