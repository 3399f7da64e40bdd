"""Permission to call a Bedrock model."""

from collections.abc import Sequence

from aws_cdk import aws_iam as iam

from morpheus_cdk.constructs.policy import allow, arn
from morpheus_llm.models import foundation_model

STREAMING = ("bedrock:InvokeModelWithResponseStream",)  # what ConverseStream needs


def grant_invoke(role: iam.Role, grant_id: str, actions: Sequence[str] = STREAMING) -> None:
    """Lets a role call a model: in this region, or through the profiles that `grant_id` names."""
    model_id, _, application_profile = grant_id.partition("@")
    model = f"foundation-model/{foundation_model(model_id)}"
    # Bedrock authorizes a call against its project as well as its model.
    allow(role, actions, [arn(role, "bedrock", "project/default")])
    profiles = [application_profile] if application_profile else []
    if foundation_model(model_id) == model_id:
        allow(role, actions, [*profiles, arn(role, "bedrock", model, account="")])
        return
    profiles.append(arn(role, "bedrock", f"inference-profile/{model_id}"))
    allow(role, actions, profiles)
    # A global profile also asks for the model under an ARN that has no region.
    regions = ["*", ""] if model_id.startswith("global.") else ["*"]
    for profile in profiles:
        allow(
            role,
            actions,
            [arn(role, "bedrock", model, region=region, account="") for region in regions],
            conditions={"StringEquals": {"bedrock:InferenceProfileArn": profile}},
            why_wildcard="AWS chooses the regions that a profile routes to, and adds to them.",
        )
