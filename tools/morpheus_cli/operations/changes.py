"""What a deploy changes, in words. `cdk diff` sees a bundle only as a hash."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError
from pydantic_core import to_jsonable_python

from morpheus_cdk.record import recorded_settings
from morpheus_cdk.release import RUNTIME, ReleaseContents
from morpheus_cdk.settings.differences import Difference, differences
from morpheus_cdk.settings.schema import fields_of, type_at
from morpheus_cdk.stateful import Template, Templates
from morpheus_cli.client.target import Target
from morpheus_cli.operations.templates import Comparison
from morpheus_cli.operations.versions import describe_version

_OUR_CODE = ("agentcore", "enrichment", "morpheus_llm", "morpheus_sales", "main")
_SETTINGS = ("agentcore/config/bundled.json", "enrichment/bundled.json")
_CORPORA = "agentcore/corpora/"
_MOST_NAMES = 8


@dataclass
class Part:
    """One place where a stage keeps settings or files: its record, or a bundle."""

    settings: dict[str, Any]
    checksums: dict[str, int] = field(default_factory=dict)  # by file


def describe_changes(target: Target, comparison: Comparison, live: str | None = None) -> list[str]:
    """`live` is the version that callers get, if that is not the last one that was deployed."""
    runtime = target.settings.stack_name("Runtime")
    if runtime not in comparison.deployed:
        return [f"{target.name} has no runtime yet, so there is nothing to compare with."]
    added = sorted(comparison.new.keys() - comparison.deployed.keys())
    notes = [f"The stack {name} is new." for name in added]
    was, now = (recorded_settings(side[runtime]) for side in (comparison.deployed, comparison.new))
    pairs = [(Part(was), Part(now))] if was else []
    if not was:
        notes.append(
            "The deployed stage has no record of its infrastructure settings, such as"
            " memory.expiry_days. This once, only the template diff shows changes to those."
        )
    page = _page(target, comparison.deployed[runtime], comparison.new[runtime], live)
    try:
        pairs += _changed_bundles(target, comparison, live)
    except (ClientError, BotoCoreError) as error:
        notes.append(
            f"A bundle changes, but the deployed one could not be read ({error}). So prompts,"
            " agents' and enrichment's settings, code, corpora and extensions were not compared."
        )
        return [*_settings(pairs), *page, *notes]
    extensions = set(target.settings.extensions)
    extensions.update(name for old, _ in pairs for name in old.settings.get("extensions", ()))
    settings = list(_settings(pairs)) or ["No prompt changes, nor any setting that was compared."]
    return [*settings, *_files(pairs, extensions), *page, *notes]


def _page(target: Target, deployed: Template, new: Template, live: str | None) -> list[str]:
    before = describe_version(target, live)[1] if live else _contents(deployed)
    was, now = (contents and contents.page for contents in (before, _contents(new)))
    if was and now:
        return ["The web app's page: unchanged." if was == now else "The web app's page changed."]
    return [f"The web app's page is {'new' if now else 'removed'}."] if was or now else []


def _contents(template: Template) -> ReleaseContents | None:
    for id, resource in template["Resources"].items():
        match resource.get("Properties"):
            case {"AgentRuntimeArtifact": _, "Description": str(text)} if id.startswith("Agents"):
                return ReleaseContents.model_validate_json(text)
    return None


def _changed_bundles(
    target: Target, comparison: Comparison, live: str | None
) -> list[tuple[Part, Part]]:
    @cache
    def deployed(key: str) -> Part:
        with tempfile.TemporaryFile() as file:
            target.aws.s3.download_fileobj(bucket, key, file)
            return _read_bundle(file)

    name = target.settings.stack_name
    record = recorded_settings(comparison.deployed[name("Runtime")])
    as_deployed = {key: record[key] for key in record.keys() & {"bootstrap_qualifier"}}
    bucket = target.settings.model_copy(update=as_deployed).assets_bucket(target.account)
    old, new = (_bundle_keys(side, name) for side in (comparison.deployed, comparison.new))
    old |= _bundle_keys_of(target, live) if live else {}
    return [
        (deployed(old[id]), _read_bundle(comparison.assembly / f"asset.{key}"))
        for id, key in new.items()
        if old.get(id, key) != key
    ]


def _bundle_keys(templates: Templates, stack_name: Callable[[str], str]) -> dict[str, str]:
    """Where each of our bundles is in the assets bucket, by the part that runs it."""
    keys = {}
    for part in ("Runtime", "Enrichment"):
        for id, resource in templates.get(stack_name(part), {}).get("Resources", {}).items():
            match resource.get("Properties"):
                case {"AgentRuntimeArtifact": {"CodeConfiguration": {"Code": {"S3": location}}}}:
                    if id.startswith("Agents"):
                        keys[RUNTIME] = location["Prefix"]
                case {"Handler": str(handler), "Code": {"S3Key": str(key)}}:
                    if handler.startswith("enrichment."):
                        keys[handler.split(".")[-2].title()] = key
    return keys


def _bundle_keys_of(target: Target, version: str) -> dict[str, str]:
    found, contents = describe_version(target, version)
    key = found["agentRuntimeArtifact"]["codeConfiguration"]["code"]["s3"]["prefix"]
    return {RUNTIME: key} | (contents.bundles if contents else {})


def _read_bundle(file: Any) -> Part:
    with zipfile.ZipFile(file) as bundle:
        checksums = {info.filename: info.CRC for info in bundle.infolist()}
        name = next(name for name in _SETTINGS if name in checksums)
        del checksums[name]
        return Part(json.loads(bundle.read(name)), checksums)


def _settings(pairs: list[tuple[Part, Part]]) -> Iterator[str]:
    found = {
        difference.key: difference
        for old, new in pairs
        for difference in differences(old.settings, new.settings)
        if not _is_new_default(difference, old.settings)
    }
    for key in sorted(found):
        yield from found[key].lines()


def _is_new_default(difference: Difference, before: dict[str, Any]) -> bool:
    """A setting that the deployed release did not have is no change until someone sets it."""
    *table, name = difference.key
    for depth, part in enumerate(table):
        if part not in before and part not in fields_of(type_at(difference.key[:depth])):
            return False  # a new agent, say, which is shown whole
        before = before.get(part) or {}
    setting = fields_of(type_at(tuple(table))).get(name)
    if name in before or not setting or setting.is_required():
        return False
    return bool(
        difference.after == to_jsonable_python(setting.get_default(call_default_factory=True))
    )


def _files(pairs: list[tuple[Part, Part]], extensions: set[str]) -> Iterator[str]:
    changed: dict[str, set[str]] = {k: set() for k in ("Code", "Corpora", "Extensions", "Packages")}
    for old, new in pairs:
        for path, _ in old.checksums.items() ^ new.checksums.items():
            top = path.partition("/")[0].removesuffix(".py")
            if "__pycache__" in path:
                continue
            if path.startswith(_CORPORA):
                changed["Corpora"].add(path.removeprefix(_CORPORA))
            elif top in extensions:
                changed["Extensions"].add(path)
            elif top in _OUR_CODE:
                changed["Code"].add(path)
            else:
                changed["Packages"].add(top.partition("-")[0])
    for kind, names in changed.items():
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        listed = ", ".join(sorted(names)[:_MOST_NAMES])
        yield f"{kind} changed: {listed}{more}." if names else f"{kind}: unchanged."
