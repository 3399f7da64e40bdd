"""Stand-in for a Bedrock Knowledge Base. It ranks by shared words, not by meaning."""

import asyncio
import json
import re
import uuid
from datetime import UTC, datetime
from typing import Any

import boto3
from starlette.requests import Request

from morpheus_local.standins.aws.api import AwsError, AwsService, not_found
from morpheus_local.standins.service import Json

_SIDECAR = ".metadata.json"


class Knowledge(AwsService):
    name = "knowledge"
    api = "bedrock-agent-runtime"
    operations = ("Retrieve",)

    def reset(self) -> None:
        super().reset()
        self.documents: dict[str, tuple[str, Json]] = {}  # text and metadata, by S3 address

    def retrieve(self, params: Json, _: Request) -> Json:
        search = params.get("retrievalConfiguration", {}).get("vectorSearchConfiguration", {})
        asked = _words(params["retrievalQuery"]["text"])
        # Like vector search, it returns the nearest documents however far away they are.
        results: list[Json] = [
            {
                "content": {"type": "TEXT", "text": text},
                "location": {"type": "S3", "s3Location": {"uri": uri}},
                "metadata": metadata,
                "score": len(asked & _words(text)) / (len(asked) or 1),
            }
            for uri, (text, metadata) in self.documents.items()
            if "filter" not in search or _passes(search["filter"], metadata)
        ]
        results.sort(key=lambda result: -result["score"])
        return {"retrievalResults": results[: search.get("numberOfResults", 5)]}


class KnowledgeIngestion(AwsService):
    """Fills `Knowledge` from `bucket`, in the S3 that the "aws" stand-in passes calls to."""

    name = "knowledge_ingestion"
    api = "bedrock-agent"
    operations = ("StartIngestionJob", "GetIngestionJob")

    def reset(self) -> None:
        super().reset()
        self.bucket = ""
        self.unreadable: set[str] = set()  # keys that ingestion should fail on
        self._jobs: dict[str, Json] = {}

    def start_ingestion_job(self, params: Json, _: Request) -> Json:
        if any(job["status"] != "COMPLETE" for job in self._jobs.values()):
            raise AwsError("An ingestion job is already running.", "ConflictException", 409)
        now = datetime.now(UTC).isoformat()
        job = {key: params[key] for key in ("knowledgeBaseId", "dataSourceId")}
        job |= {"ingestionJobId": uuid.uuid4().hex[:10], "startedAt": now, "updatedAt": now}
        self._jobs[job["ingestionJobId"]] = job | {"status": "STARTING"}
        return {"ingestionJob": self._jobs[job["ingestionJobId"]]}

    async def get_ingestion_job(self, params: Json, _: Request) -> Json:
        """Each look moves the job one step on."""
        job = self._jobs.get(params["ingestionJobId"])
        if job is None:
            raise not_found("There is no such ingestion job.")
        if job["status"] == "STARTING":
            job["status"] = "IN_PROGRESS"
        elif job["status"] == "IN_PROGRESS":
            job |= await asyncio.to_thread(self._ingest)
        return {"ingestionJob": job}

    def _ingest(self) -> Json:
        services: Any = self.services
        s3 = boto3.Session("stand-in", "stand-in").client(
            "s3", "us-east-1", endpoint_url=services["aws"].upstream
        )
        pages = s3.get_paginator("list_objects_v2").paginate(Bucket=self.bucket)
        files = {
            key: s3.get_object(Bucket=self.bucket, Key=key)["Body"].read().decode()
            for key in pages.search("Contents[].Key || `[]`")
        }
        scanned = {key for key in files if not key.endswith(_SIDECAR)}
        failed = sorted(scanned & self.unreadable)
        services["knowledge"].documents = {
            f"s3://{self.bucket}/{key}": (
                files[key],
                json.loads(files.get(key + _SIDECAR, "{}")).get("metadataAttributes", {}),
            )
            for key in sorted(scanned - self.unreadable)
        }
        # As on AWS, a job in which documents failed is still COMPLETE.
        return {
            "status": "COMPLETE",
            "failureReasons": [f"[stand-in] Could not read {key}." for key in failed],
            "statistics": {
                "numberOfDocumentsScanned": len(scanned),
                "numberOfDocumentsFailed": len(failed),
            },
        }


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _passes(condition: Json, metadata: Json, depth: int = 0) -> bool:
    [(operator, operand)] = condition.items()
    if operator == "equals":
        return bool(metadata.get(operand["key"]) == operand["value"])
    if operator not in ("andAll", "orAll"):
        raise AwsError(f"The stand-in does not serve the filter {operator}.")
    if depth > 1 or len(operand) > 5:
        raise AwsError("A group holds up to five filters, and one level of groups.")
    outcomes = [_passes(inner, metadata, depth + 1) for inner in operand]
    return all(outcomes) if operator == "andAll" else any(outcomes)
