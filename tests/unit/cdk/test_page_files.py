"""The custom resources that upload, publish and remove the web app's page."""

import io
import json
import zipfile
from unittest import mock

import boto3
import pytest

from morpheus_cdk.constructs import page_files

BUCKET, ZIPS = "page", "cdk-assets"


class Bucket:
    def __init__(self):
        self.s3 = boto3.Session().client("s3")
        for name in (BUCKET, ZIPS):
            self.s3.create_bucket(Bucket=name)

    def tell(self, kind, request, **properties):
        event = dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id") | {
            "ResourceType": f"Custom::{kind}",
            "RequestType": request,
            "ResponseURL": "http://127.0.0.1:9",
            "ResourceProperties": {"Bucket": BUCKET, **properties},
        }
        with (
            mock.patch("urllib.request.urlopen") as put,
            mock.patch.object(page_files.boto3, "client", lambda _: self.s3),
        ):
            page_files.handler(event, None)
        reply = json.loads(put.call_args.args[0].data)
        assert reply["Status"] == "SUCCESS", reply["Reason"]

    def upload(self, version):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as page:
            page.writestr("index.html", f"page {version}")
            page.writestr(f"assets/main-{version}.js", "code")
        self.s3.put_object(Bucket=ZIPS, Key=f"{version}.zip", Body=content.getvalue())
        source = {"ZipBucket": ZIPS, "ZipKey": f"{version}.zip", "Config": f"config {version}"}
        self.tell("PageUpload", "Update", Folder=f"versions/{version}/", **source)

    def publish(self, version):
        self.tell("LivePage", "Update", Folder=f"versions/{version}/")

    def files(self):
        return [each["Key"] for each in self.s3.list_objects_v2(Bucket=BUCKET).get("Contents", [])]

    def served(self):
        top = (key for key in self.files() if "/" not in key)
        return [self.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in top]


@pytest.fixture
def bucket(aws):
    return Bucket()


def test_reps_get_the_live_versions_page_and_no_other(bucket):
    bucket.tell("PageBucket", "Create")
    bucket.upload(2)
    assert bucket.served() == [page_files.NO_PAGE]
    bucket.publish(2)
    bucket.upload(3)
    bucket.tell("PageBucket", "Update")
    assert bucket.served() == [b"config 2", b"page 2"]
    bucket.publish(3)
    assert bucket.served() == [b"config 3", b"page 3"]
    assert "assets/main-2.js" in bucket.files()  # for a tab that is still open
    bucket.publish(1)  # from before the web app
    assert bucket.served() == [page_files.NO_PAGE]
    bucket.publish(2)
    assert bucket.served() == [b"config 2", b"page 2"]
    bucket.tell("LivePage", "Delete")
    assert bucket.served() == [page_files.NO_PAGE]
    bucket.tell("PageBucket", "Delete")
    assert bucket.files() == []


def test_only_hashed_files_are_cached_and_each_has_a_type_that_browsers_accept(bucket):
    bucket.upload(1)
    bucket.publish(1)
    for key, expected in {
        "index.html": ("text/html; charset=utf-8", "no-store"),
        "config.json": ("application/json", "no-store"),
        "assets/main-1.js": (
            "text/javascript; charset=utf-8",
            "public, max-age=31536000, immutable",
        ),
    }.items():
        head = bucket.s3.head_object(Bucket=BUCKET, Key=key)
        assert (head["ContentType"], head["CacheControl"]) == expected
