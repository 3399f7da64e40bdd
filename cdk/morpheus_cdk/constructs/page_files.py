"""A custom resources' Lambda, which keeps each version's page in a bucket and publishes one.

Assets have hashed names, so all versions' stand side by side, and a tab that is open keeps its
own. Publishing copies a version's other files to the top, which is where CloudFront can read.
"""

import io
import mimetypes
import zipfile
from typing import Any

import boto3

from morpheus_cdk.constructs.custom_resource import answering_cloudformation

ASSETS = "assets/"
INDEX, CONFIG = "index.html", "config.json"
NO_PAGE = b"""<!doctype html><html lang="en"><title>Morpheus</title>
<p>The web app is not available at the moment. Ask whoever runs Morpheus for you.</p></html>
"""


def handler(event: dict[str, Any], context: object) -> None:
    with answering_cloudformation(event, event["LogicalResourceId"]):
        _act(event)


def _act(event: dict[str, Any]) -> None:
    wanted = event["ResourceProperties"]
    files = PageFiles(wanted["Bucket"])
    match event["ResourceType"], event["RequestType"]:
        case "Custom::PageUpload", "Create" | "Update":
            files.upload(wanted["Folder"], wanted["ZipBucket"], wanted["ZipKey"], wanted["Config"])
        case "Custom::LivePage", "Create" | "Update":
            files.publish(wanted["Folder"])
        case ("Custom::PageBucket", "Create") | ("Custom::LivePage", "Delete"):
            files.withdraw()
        case "Custom::PageBucket", "Delete":
            files.empty()


class PageFiles:
    def __init__(self, bucket: str) -> None:
        self._s3, self._bucket = boto3.client("s3"), bucket

    def upload(self, folder: str, zip_bucket: str, zip_key: str, config: str) -> None:
        with zipfile.ZipFile(io.BytesIO(self._read(zip_bucket, zip_key))) as page:
            for name in page.namelist():
                self._write(name if name.startswith(ASSETS) else folder + name, page.read(name))
        self._write(folder + CONFIG, config.encode())

    def publish(self, folder: str) -> None:
        """A version from before the web app was turned on has no page."""
        try:
            files = {name: self._read(self._bucket, folder + name) for name in (CONFIG, INDEX)}
        except self._s3.exceptions.NoSuchKey:
            self.withdraw()
            return
        for name, content in files.items():
            self._write(name, content)

    def withdraw(self) -> None:
        self._write(INDEX, NO_PAGE)
        self._s3.delete_object(Bucket=self._bucket, Key=CONFIG)

    def empty(self) -> None:
        """CloudFormation deletes no bucket that holds a file."""
        for page in self._s3.get_paginator("list_objects_v2").paginate(Bucket=self._bucket):
            if keys := [{"Key": each["Key"]} for each in page.get("Contents", [])]:
                self._s3.delete_objects(Bucket=self._bucket, Delete={"Objects": keys})

    def _read(self, bucket: str, key: str) -> bytes:
        return bytes(self._s3.get_object(Bucket=bucket, Key=key)["Body"].read())

    def _write(self, key: str, content: bytes) -> None:
        kind = mimetypes.guess_type(key)[0] or "application/octet-stream"
        for_good = "public, max-age=31536000, immutable"
        self._s3.put_object(
            Bucket=self._bucket,
            Key=key,
            Body=content,
            ContentType=f"{kind}; charset=utf-8" if kind.startswith("text/") else kind,
            CacheControl=for_good if key.startswith(ASSETS) else "no-store",
        )
