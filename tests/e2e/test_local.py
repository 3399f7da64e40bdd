"""The local commands: the demo, their messages, and what they leave behind."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from morpheus_cdk.toolkit import cdk_command
from morpheus_cli.client.target import Target
from morpheus_cli.operations import dropped_stacks
from tests.waiting import eventually, processes_of


def start(stage, *args):
    """Start a command and wait for the CDK CLI. Returns it, and the groups that it has started."""
    command = subprocess.Popen(
        [*stage.command, *args],
        env=stage.env,
        cwd=stage.project,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    )

    def groups():
        assert command.poll() is None, command.stderr.read()
        with suppress(OSError, psutil.Error):
            children = psutil.Process(command.pid).children(recursive=True)
            if any("deploy" in child.cmdline() for child in children):
                return {os.getpgid(child.pid) for child in children}
        return None

    return command, eventually(groups, 300)


@pytest.mark.deploys
def test_the_demo_scores_sellers_briefs_a_call_and_cleans_up(undeployed):
    files = set(undeployed.project.rglob("*"))
    command, groups = start(undeployed, "demo")
    stdout, stderr = command.communicate()
    assert command.returncode == 0, stderr
    assert "Tidewater Toys" in stdout and "[scripted] Amara Okafor" in stdout
    assert "45/100, up to 85, tier C" in stdout  # the runtime read what the Lambdas stored
    assert "morpheus today" in stdout and "Overdue" in stdout
    assert "stand-ins" in stderr
    assert set(undeployed.project.rglob("*")) == files
    eventually(lambda: not processes_of(*groups))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_start_leaves_nothing(undeployed, ending):
    command, groups = start(undeployed, "local", "up")
    folder = Path(undeployed.state.folder)
    command.send_signal(ending)
    assert "Traceback" not in command.communicate()[1]
    eventually(lambda: not processes_of(*groups))
    assert len(groups) == 2 and not folder.exists()


def test_a_failed_start_says_why_and_leaves_nothing(undeployed):
    (undeployed.project / "app.py").write_text("raise SystemExit('The app is broken')")
    command, groups = start(undeployed, "local", "up")
    assert "The app is broken" in command.communicate()[1]
    assert command.returncode == 1
    eventually(lambda: not processes_of(*groups))


def test_a_missing_node_gets_one_line(undeployed):
    ran = undeployed.morpheus("demo", env={"PATH": str(undeployed.project)})
    (line,) = ran.stderr.splitlines()
    assert ran.code == 1 and "nodejs.org" in line


def test_a_bad_contacts_file_is_refused_before_anything_starts(undeployed):
    (undeployed.project / "contacts.csv").write_text("First Name,Email\nBo,bo@example.com\n")
    ran = undeployed.morpheus("local", "up", "--contacts", "contacts.csv")
    assert ran.code == 1 and "Phone Number" in ran.stderr
    assert not Path(undeployed.env["MORPHEUS_HOME"]).exists()


def test_the_users_aws_settings_are_ignored(deployment):
    theirs = {"AWS_PROFILE": "production", "AWS_ACCESS_KEY_ID": "111122223333"}
    listed = deployment.morpheus("secrets", "list", "--json", env=theirs).json
    assert [secret["set"] for secret in listed] == [True] * 4


def test_local_env_leads_boto3_and_the_cdk_cli_here_whatever_the_shell_has(deployment):
    theirs = {
        **dict.fromkeys(("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), "production"),
        "AWS_ENDPOINT_URL_DYNAMODB": deployment.standins.url,
        "AWS_USE_FIPS_ENDPOINT": "true",
        "AWS_SESSION_TOKEN": "theirs",
    }

    def run(command, env):
        options = {"env": deployment.env | env, "cwd": deployment.project, "text": True}
        done = subprocess.run(["sh", "-ec", command], capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    script = "import boto3; print(boto3.client('dynamodb').list_tables())"
    tables = shlex.join([sys.executable, "-c", script])
    variables = deployment.morpheus("local", "env", "--json", env=theirs).json
    assert deployment.outputs["TableName"] in run(tables, theirs | variables)

    exports = deployment.morpheus("local", "env", env=theirs).stdout
    diff = cdk_command("diff", "--method=template", "-c", "stage=local", project=deployment.project)
    said = run(f"{exports}\n{tables}\n{shlex.join(diff)} --no-notices", theirs)
    assert deployment.outputs["TableName"] in said and "stacks with differences: 0" in said


def test_a_stack_that_the_app_no_longer_has_is_named(deployment, monkeypatch, capsys):
    monkeypatch.setenv("MORPHEUS_HOME", deployment.env["MORPHEUS_HOME"])
    target, name = Target("local"), "Morpheus-local-Billing"
    assert dropped_stacks.find(target) == []
    template = '{"Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}'
    target.aws.cloudformation.create_stack(StackName=name, TemplateBody=template)
    try:
        dropped_stacks.warn(target)
    finally:
        target.aws.cloudformation.delete_stack(StackName=name)
    assert f"no longer has the stack {name}" in capsys.readouterr().err
    eventually(lambda: not dropped_stacks.find(target))


def test_everything_listens_on_loopback_only(deployment):
    addresses = {
        connection.laddr.ip
        for process in processes_of(deployment.state.pid)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert addresses == {"127.0.0.1"}
