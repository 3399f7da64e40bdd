"""Enrichment against a plain Strands agent.

Both sides run warm in this process, on the same sellers and pages. Our Lambda-seconds are the
scorer's and the writer's together, with their DynamoDB and SQS calls, which go to moto.
"""

import io
import logging
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from multiprocessing.connection import Connection
from statistics import median
from typing import Any
from unittest import mock

from benchmarks import enrichment_baseline as baseline
from enrichment.config import Config
from enrichment.handlers import scorer, writer
from enrichment.research.attempt import shared_pace
from morpheus_llm import aws
from morpheus_llm.aws.secrets import Secret
from morpheus_llm.aws.table import Table
from morpheus_llm.settings import Endpoints, SecretName
from morpheus_local.standins.control import RemoteStandIns
from morpheus_local.standins.credentials import HUBSPOT_KEY, TAVILY_KEY
from morpheus_sales.identity import Seller
from morpheus_sales.properties import definitions
from morpheus_sales.queues import Message, Queue
from morpheus_sales.sellers import requests
from morpheus_sales.sellers.store import Store
from morpheus_sales.settings import EnrichmentSettings

DELAYS = {"model": 0.5, "tavily": 0.3, "hubspot": 0.08}
BATCH = 10  # what the event source gives the scorer
ROUNDS = 3
PLAIN_PER_ROUND = 2
PRODUCTION_KEY_PER_MINUTE = 1000
DOMAINS = [f"seller-{number}.example" for number in range(BATCH * (ROUNDS + 1))]


def _serve(pipe: Connection) -> None:
    """The stand-ins and moto, in a process of their own so that their CPU is not counted."""
    from moto.server import ThreadedMotoServer

    from morpheus_local.standins.server import StandIns

    logging.disable(logging.INFO)
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    with StandIns() as standins:
        standins["model"].backend = baseline.answer
        for name, seconds in DELAYS.items():
            standins[name].delay = seconds
        crm = standins["hubspot"].crm
        for definition in definitions(EnrichmentSettings()):
            crm.define("companies", definition)
        ids = {domain: crm.add("companies", {"domain": domain}) for domain in DOMAINS}
        pipe.send((standins.control_url, moto.get_host_and_port()[1], ids))
        pipe.recv()


@contextmanager
def _services() -> Iterator[tuple[RemoteStandIns, dict[str, str]]]:
    here, there = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=_serve, args=(there,))
    server.start()
    there.close()
    try:
        control_url, moto_port, company_ids = here.recv()
        standins = RemoteStandIns(control_url)
        env = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        env |= standins.aws_env | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{moto_port}"}
        env |= {"AWS_ACCESS_KEY_ID": "fake", "AWS_SECRET_ACCESS_KEY": "fake"}
        env |= {"AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": "us-east-1"}
        env |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        with mock.patch.dict(os.environ, env, clear=True):
            aws.reset_clients()
            yield standins, company_ids
    finally:
        aws.reset_clients()
        server.terminate()
        server.join()


def _configs(endpoints: Endpoints) -> tuple[Config, Config]:
    """The scorer's and the writer's."""

    def secret(name: SecretName, value: str) -> Secret:
        made = aws.clients().secretsmanager.create_secret(Name=name, SecretString=value)
        return Secret(name, made["ARN"], "benchmark")

    def queue(name: str) -> Queue:
        return Queue(aws.clients().sqs.create_queue(QueueName=name)["QueueUrl"])

    keys = {"pk": "HASH", "sk": "RANGE"}
    aws.clients().dynamodb.create_table(
        TableName="sellers",
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": name, "KeyType": kind} for name, kind in keys.items()],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in keys],
    )
    config = Config(
        stage="benchmark",
        region="us-east-1",
        settings=EnrichmentSettings(tavily_per_minute=1_000_000),
        endpoints=endpoints,
        store=Store(Table("sellers"), EnrichmentSettings()),
        research_queue=queue("research"),
        hubspot_queue=queue("hubspot"),
        secret=secret("tavily", TAVILY_KEY),
    )
    return config, replace(config, secret=secret("hubspot", HUBSPOT_KEY))


def _enrich(domains: list[str], scoring: Config, writing: Config) -> None:
    bodies = {domain: Message(id=domain).model_dump_json() for domain in domains}
    event = {"Records": [{"messageId": id, "body": body} for id, body in bodies.items()]}
    with redirect_stdout(io.StringIO()):  # metrics
        scorer.process(event, scoring)
        writer.process(event, writing)


def _rates(
    standins: RemoteStandIns, sellers: int, work: Callable[..., Any], *args: Any
) -> tuple[float, float, Any]:
    """Sellers a second, model input tokens a seller, and what `work` returned."""
    tokens, started = standins["model"].get("input_tokens"), time.perf_counter()
    result = work(*args)
    seconds = time.perf_counter() - started
    return sellers / seconds, (standins["model"].get("input_tokens") - tokens) / sellers, result


def measure() -> list[tuple[str, float, float, str]]:
    ours, plain, fields = [], [], []
    with _services() as (standins, company_ids):
        endpoints = Endpoints(**standins.endpoints)
        scoring, writing = _configs(endpoints)
        limited = EnrichmentSettings(tavily_per_minute=PRODUCTION_KEY_PER_MINUTE)
        share = limited.tavily_per_minute / limited.concurrency

        def run(domains: list[str], config: Config) -> tuple[float, float, Any]:
            sellers = requests.listings(Seller("", domain) for domain in domains)
            requests.submit(config.store, config.research_queue, sellers, requests.by_user(True))
            rates = _rates(standins, BATCH, _enrich, domains, config, writing)
            records = config.store.load(domains).values()
            assert all(r.status == "scored" and not r.unwritten for r in records)
            return rates

        batches = [DOMAINS[start : start + BATCH] for start in range(0, len(DOMAINS), BATCH)]
        for domains in batches:
            ours.append(run(domains, scoring))
            for domain in domains[:PLAIN_PER_ROUND]:
                arguments = (domain, company_ids[domain], endpoints)
                plain.append(_rates(standins, 1, baseline.enrich_plainly, *arguments))
                research = scoring.store.load([domain])[domain].research
                assert research
                found = {name: str(fact.value).lower() for name, fact in research.facts.items()}
                assert found == {name: value.lower() for name, value in plain[-1][2].items()}
                fields.append((len(found), len(plain[-1][2])))
        shared_pace(share).reserve(int(share / 5), 0)  # spend the burst, as a long run has
        paced = [run(domains, replace(scoring, settings=limited)) for domains in batches]

    def medians(rows: list[Any], column: int, warm_up: int) -> float:
        return float(median(row[column] for row in rows[warm_up:]))

    speed, unit = medians(plain, 0, PLAIN_PER_ROUND), "sellers per Lambda-second"
    tokens = medians(ours, 1, 1), medians(plain, 1, PLAIN_PER_ROUND)
    return [
        ("Enrichment (model 500 ms, Tavily 300 ms, CRM 80 ms)", medians(ours, 0, 1), speed, unit),
        ("Enrichment, held to Tavily's 1,000 calls a minute", medians(paced, 0, 1), speed, unit),
        ("Enrichment model input", *tokens, "tokens per seller"),
        ("Enrichment fields found", medians(fields, 0, 0), medians(fields, 1, 0), "per seller"),
    ]
