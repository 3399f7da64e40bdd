"""Operating the local deployment with the commands that operate a real one."""

import json
import subprocess

from agentcore.dialler.wrap_up.drafts import key_prefix
from morpheus_llm.memory_ids import actor_key
from tests.waiting import eventually

OTHER_KEY = "arn:aws:kms:us-east-1:000000000000:key/00000000-0000-0000-0000-000000000000"


def test_doctor_passes_and_then_names_a_bad_key_with_its_remedy(deployment):
    healthy = deployment.morpheus("doctor", "--json")
    assert {check["status"] for check in healthy.json["checks"]} == {"ok"}, healthy.stdout

    secrets, arn = deployment.client("secretsmanager"), deployment.outputs["TavilySecretId"]
    key = secrets.get_secret_value(SecretId=arn)["SecretString"]
    stored = deployment.morpheus("secrets", "set", "tavily", input="tvly-marker\r\n")
    try:
        ill = deployment.morpheus("doctor")
    finally:
        secrets.put_secret_value(SecretId=arn, SecretString=key)
    assert (stored.code, ill.code) == (0, 1)
    assert "morpheus secrets set tavily --stage local" in ill.stdout
    assert "marker" not in stored.stdout + stored.stderr + ill.stdout + ill.stderr


def test_chat_streams_its_tool_calls_and_the_log_follows(deployment):
    command = [*deployment.command, "logs", "runtime", "--follow", "--json", "--minutes", "1"]
    options = {"env": deployment.env, "cwd": deployment.project, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **options) as logs:
        try:
            session = "followed-" + "x" * 30
            chat = deployment.morpheus("chat", "--session", session, input="Search the playbook\n")
            assert chat.code == 0 and "→ search_playbook" in chat.stderr
            assert "[scripted]" in chat.stdout
            followed = next(
                entry for entry in map(json.loads, logs.stdout) if session in entry["line"]
            )
        finally:
            logs.kill()
    assert json.loads(followed["line"])["outcome"] == "end_turn"


def test_logs_cover_the_lambdas_too(deployment):
    deployment.client("lambda").invoke(
        FunctionName=deployment.outputs["IntakeFunctionName"], Qualifier="live"
    )
    assert eventually(lambda: "Round finished" in deployment.morpheus("logs").stdout)
    assert "scorer" in deployment.morpheus("logs", "scorers").stderr


def test_forget_erases_one_actor_across_pages(deployment):
    memory, memory_id = deployment.client("bedrock-agentcore"), deployment.outputs["MemoryId"]
    for actor, sessions in (("ana", 25), ("ana2", 1)):
        for number in range(sessions):
            said = {"role": "USER", "content": {"text": f"My deal is number {number}."}}
            memory.create_event(
                memoryId=memory_id,
                actorId=actor_key("acme", actor),
                sessionId=f"s{number}",
                eventTimestamp=1,
                payload=[{"conversational": said}],
            )

    def forget(actor, *flags):
        return deployment.morpheus("forget", "--tenant", "acme", "--actor", actor, "--json", *flags)

    assert "--yes" in forget("ana").json["error"]["message"]
    for actor, count in (("ana", 25), ("ana", 0), ("ana2", 1)):
        erased = forget(actor, "--yes").json["erased"]
        assert (erased["turns"], erased["memories"]) == (count, count)


def test_forget_reads_only_the_index_on_a_stage_that_was_never_upgraded(deployment):
    notes = ("+1 303 555 0147", "--notes", "Keen.", "--actor", "leaver", "--json")
    assert deployment.morpheus("wrap-up", *notes).json["output"]["draft"]
    table = {"TableName": deployment.outputs["TableName"]}
    only_a_scan_finds = {"pk": {"S": key_prefix(None, "leaver", None) + "0"}, "sk": {"S": "slot"}}
    deployment.client("dynamodb").put_item(**table, Item=only_a_scan_finds)
    erased = deployment.morpheus("forget", "--actor", "leaver", "--yes", "--json").json["erased"]
    deployment.client("dynamodb").delete_item(**table, Key=only_a_scan_finds)
    assert erased["drafts"] == 1


def test_deploy_refuses_to_replace_memory_and_names_the_setting(deployment):
    before = deployment.outputs
    change = f"existing.kms_key_arn={OTHER_KEY}"
    refused = deployment.morpheus("deploy", "--stage", "local", "--yes", "-c", change)
    assert refused.code == 1
    assert all(
        word in refused.stderr for word in ("Memory", "existing.kms_key_arn", "--allow-data")
    )
    assert deployment.outputs == before
