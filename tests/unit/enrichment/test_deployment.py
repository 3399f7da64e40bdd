"""Only the version that CloudFormation names may publish its rubric."""

import json
from unittest import mock

import pytest

from enrichment import deployment
from morpheus_llm.errors import MorpheusError

EVENT = dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id") | {
    "RequestType": "Update",
    "ResponseURL": "http://127.0.0.1:9",
    "ResourceProperties": {"Version": "5"},
}


def test_the_version_before_leaves_the_request_for_lambdas_retry(monkeypatch):
    monkeypatch.setattr(deployment, "rubric", rubric := mock.Mock())
    monkeypatch.setattr("urllib.request.urlopen", put := mock.Mock())
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_VERSION", "4")
    with pytest.raises(MorpheusError, match="Version 4 was asked for 5's"):
        deployment.publish_rubric(EVENT, mock.Mock())
    assert not rubric.publish.called and not put.called

    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_VERSION", "5")
    deployment.publish_rubric(EVENT, mock.Mock())
    assert rubric.publish.called and json.loads(put.call_args.args[0].data)["Status"] == "SUCCESS"
