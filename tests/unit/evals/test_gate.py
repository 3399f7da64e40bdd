from itertools import cycle

import jwt
import pytest

from morpheus_cli.evals.gate import check_candidate
from morpheus_llm.errors import MorpheusError
from tests.unit.evals.test_command import HELLO, failure, reply

CASE = HELLO + 'contains = "right"\nnot_contains = "rude"\n'
RIGHT, WRONG, WORSE, BROKEN = reply("right"), reply("no"), reply("rude"), failure("internal")
TOO_OLD = failure("invalid_input", "trial: Extra inputs are not permitted.")


def objection(stage, live, candidate):
    """Each endpoint gives its replies in turn. With no `live` there is no baseline."""
    replies = {"live": cycle(live or []), "candidate": cycle(candidate)}
    stage.replies = {name: lambda _, each=each: next(each) for name, each in replies.items()}
    try:
        check_candidate(stage, baseline=live is not None)
    except MorpheusError as error:
        return error.message
    return None


@pytest.mark.parametrize(
    ("live", "candidate", "why"),
    [
        (None, [RIGHT], None),
        ([BROKEN], [RIGHT], None),
        ([TOO_OLD], [RIGHT], None),
        ([WRONG], [WRONG], None),
        ([WORSE], [WRONG], None),
        (None, [WRONG], "no live version to compare with"),
        ([RIGHT], [WRONG], "`live` does better"),
        ([WRONG], [WORSE], "`live` does better"),
        ([BROKEN], [WRONG], "excuses nothing"),
        ([TOO_OLD], [WRONG], "excuses nothing"),
        ([BROKEN], [BROKEN], "met an error"),
        ([WRONG], [BROKEN], "met an error"),
    ],
)
def test_the_rule(stage, project, live, candidate, why):
    project.write(a=CASE)
    said = objection(stage, live, candidate)
    assert why in said and '"a: hello"' in said if why else said is None
    assert ("live" in {sent.endpoint for sent in stage.sent}) == bool(live)


@pytest.mark.parametrize(
    ("live", "candidate", "more", "promoted", "requests"),
    [
        ([WRONG], [RIGHT], "", True, 2),
        ([WRONG, RIGHT, RIGHT], [WRONG], "", False, 6),  # one unlucky answer excuses nothing
        ([RIGHT, WRONG, RIGHT], [WRONG, RIGHT, RIGHT], "", True, 6),
        ([RIGHT], [WRONG, RIGHT, RIGHT], "", False, 6),
        ([RIGHT], [WRONG, RIGHT, RIGHT], "min_pass_rate = 0.6", True, 6),
        ([WRONG, WRONG, BROKEN], [WRONG], "", False, 6),
    ],
)
def test_a_real_models_failure_is_repeated(
    stage, project, capsys, live, candidate, more, promoted, requests
):
    stage.local = None
    project.write(a=CASE + more)
    assert (objection(stage, live, candidate) is None) == promoted
    assert len(stage.sent) == requests
    assert capsys.readouterr().err.startswith("2 runs will cost about $")


def test_the_report_keeps_answers_out_of_ci_and_stdout_free(stage, project, capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := project.path / "summary.md"))
    project.write(a=CASE)
    assert objection(stage, [TOO_OLD], [reply("Amara's secret")])
    printed = capsys.readouterr()
    assert printed.out == ""
    for text in (printed.err, summary.read_text()):
        assert "too old to take a trial" in text
        assert "Amara" not in text
    assert "may not be promoted" in summary.read_text()


def test_on_a_real_stage_no_reason_quotes_an_answer(stage, project, capsys):
    stage.local = None
    project.write(a=HELLO + "fields.text = 'right'")
    assert "--endpoint candidate" in objection(stage, None, [reply("Amara's secret")])
    printed = capsys.readouterr().err
    assert "text" in printed and "Amara" not in printed


def test_a_case_for_another_caller_than_the_tokens_is_not_run(stage, project, capsys, monkeypatch):
    issuer = "https://id.example/.well-known/openid-configuration"
    identity = {"mode": "jwt", "discovery_url": issuer, "clients": "app"}
    stage.overrides |= {f"identity.{key}": value for key, value in identity.items()}
    stage.overrides["web.enabled"] = "false"
    stage.set()
    claims = {"sub": "rita", "tenant_id": "acme", "persona": "dialler"}
    monkeypatch.setenv("MORPHEUS_TOKEN", jwt.encode(claims, "k" * 32))
    case = '[[case]]\nname = "{0}"\npayload = {{prompt = "Hi", persona = "{0}"}}\ncontains = "r"\n'
    project.write(a=case.format("dialler") + case.format("sales_rep"))
    assert objection(stage, None, [RIGHT]) is None
    assert [sent.payload["persona"] for sent in stage.sent] == ["dialler"]
    assert "1 not run. Its `persona` is not the token's." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "gate", "local", "note"),
    [
        ({}, "*", True, ""),
        ({"a": CASE}, "", True, ""),
        ({"a": "sample_data = true\n" + CASE}, "*", False, "1 not run. It needs the local stage's"),
        ({"a": "for_real_models = true\n" + CASE}, "*", True, "1 not run. It is for real models"),
        ({"a": '[[case]]\nname = "a"\nseller.name = "Acme"'}, "*", True, "1 not run. Research is"),
    ],
)
def test_with_no_case_to_run_it_says_so_and_passes(
    stage, project, capsys, files, gate, local, note
):
    project.write(**files)
    stage.set(gate=gate)
    stage.local = stage.local if local else None
    assert objection(stage, [BROKEN], [BROKEN]) is None
    assert f"No evaluation case gates local.\n{note}" in capsys.readouterr().err


def test_a_stage_chooses_its_files_and_a_misspelt_one_is_refused(stage, project):
    project.write(quick=HELLO, slow=CASE)
    stage.set(gate="quick")
    assert objection(stage, None, [WRONG]) is None
    stage.set(gate="quik")
    assert "Did you mean quick?" in objection(stage, None, [RIGHT])
