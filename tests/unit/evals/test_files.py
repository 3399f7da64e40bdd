import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morpheus_cli.evals.checks import Answer, check_turn
from morpheus_cli.evals.fields import fits
from morpheus_cli.evals.files import load_suite
from morpheus_cli.operations.new_project import create
from morpheus_llm.errors import MorpheusError
from tests.unit.evals.conftest import CHECKOUT

CASE = '[[case]]\nname = "café"\npayload = { prompt = "Hi" }\n'


@pytest.mark.parametrize(
    "saved",
    [CASE.encode("utf-8-sig"), CASE.replace("\n", "\r\n").encode(), CASE.strip().encode()],
    ids=["BOM", "CRLF", "no last newline"],
)
def test_a_file_is_read_however_it_was_saved(project, saved):
    project.write(coach=CASE)
    clean = load_suite(project.path)
    project.write(coach=saved)
    assert load_suite(project.path) == clean
    assert list(clean) == ["coach: café"]


def test_one_value_stands_for_a_list_and_a_date_for_its_text(project):
    project.write(a=CASE + 'contains = 40\ntools = "quota"\nfields.due = 2026-03-10')
    (case,) = load_suite(project.path).values()
    assert (case.contains, case.tools, case.fields) == (["40"], ["quota"], {"due": "2026-03-10"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CASE + 'contain = ["x"]',
            ', case "café": contain is not a key of a case. Did you mean con',
        ),
        (CASE + "matches = '('", ", case \"café\": matches: '(' is not a regular expression"),
        (CASE + 'contains = [""]', ', case "café": contains: must not be blank.'),
        (
            CASE + "repeats = 0",
            ', case "café": repeats: Input should be greater than or equal to 1',
        ),
        (CASE + 'tools = "a"\nnot_tools = "a"', ', case "café": a is in both tools and not_tools'),
        (CASE + "facts.employees = 4", ', case "café": facts and no_facts are for a seller'),
        (CASE + "[[case.then]]\ntools = 'a'", ', case "café": give each [[case.then]] a payload'),
        (CASE + "[case.then]\ntools = 'a'", ', case "café": then: write each later turn under'),
        (CASE + "[[case.then]]\nprompt = 'a'", ', case "café": then.prompt is not a key'),
        (CASE + CASE, ', case "café": an earlier case has this name. Rename one.'),
        (CASE + '[[case]]\npayload = { prompt = "Hi" }', ", case 2: name: must be given."),
        (
            CASE + "[[case]]\nname = quota\n",
            ", case 2: cannot be read as TOML: Invalid value (at line 5, column 8)."
            " Mend this line: name = quota",
        ),
        (
            CASE + "contains = \u201cyes\u201d",
            ", case 1: cannot be read as TOML: Invalid value (at line 4, column 12)."
            " Retype the left double quotation mark",
        ),
        (CASE + "contains = [2.50]", ', case "café": contains: write a number with a decimal'),
        ('[[case]]\nname = "a"', ', case "a": give a payload, such as'),
        ('[[case]]\nname = "a"\npayload = "Hi"', ', case "a": payload: must be a table'),
        ('[[case]]\nname = "a"\nseller = { website = "?" }', ', case "a": seller: give a name'),
        (
            CASE.replace("[[case]]", "[case]"),
            ": start each case with [[case]], in double brackets.",
        ),
        (CASE.replace("[[case]]", "[[cases]]"), ": cases is outside any case. Start each"),
        (CASE.encode("utf-16"), ": the file is not UTF-8 text. Save it as UTF-8."),
        (CASE + "fields" + ".a" * 400 + "=1", ', case "café": fields: is nested more than 30 deep'),
        (CASE + "matches = 'a{99999999999}'", ', case "café": matches: '),
        ("a = " + "[" * 5000, ": the file is nested too deeply."),
        ("a." * 5000 + "b = 1", ": a line has over 500 dots."),
        ("#" * 2**20 + "\n", ": the file is larger than 1,024 KB. Split it."),
    ],
    ids=lambda value: repr(value[-30:]),
)
def test_a_bad_file_gives_one_line_with_the_file_the_case_and_the_remedy(project, text, message):
    project.write(coach=text)
    with pytest.raises(MorpheusError) as raised:
        load_suite(project.path)
    assert raised.value.message.startswith("evals/coach.toml" + message)
    assert "\n" not in raised.value.message


def test_a_models_curly_quotes_neither_hide_a_word_nor_excuse_one(project):
    checks = ("contains", "matches", "not_contains", "not_matches")
    project.write(a=CASE + "".join(f'{check} = "can\'t pay Mu\u0308ller"\n' for check in checks))
    (case,) = load_suite(project.path).values()
    answer = Answer({"text": "I can\u2019t pay\u00a0M\u00fcller."}, seconds=0, cost_usd=0)
    assert [check.status for check in check_turn(case, answer)] == ["passed", "failed"] * 2


def test_files_are_chosen_by_name_pattern_or_folder(project):
    project.write(coach=CASE, quota=CASE, **{"._coach": b"\xff"})
    (project.path / "evals/slow").mkdir()
    (project.path / "evals/slow/Long.TOML").write_text(CASE, "utf-8")

    def chosen(*patterns):
        return [id.partition(":")[0] for id in load_suite(project.path, patterns)]

    assert chosen("*") == chosen("evals") == chosen("./evals/") == ["coach", "quota", "slow/Long"]
    assert chosen("./evals/coach.toml", "co*") == chosen(f"{project.path}/evals/coach") == ["coach"]
    assert chosen("slow") == ["slow/Long"]
    assert chosen() == []
    with pytest.raises(MorpheusError, match=r"matches caoch\. Did you mean coach\?"):
        chosen("caoch")


def test_the_examples_in_the_docs_are_cases(project):
    page = (CHECKOUT / "docs/evaluations.md").read_text("utf-8")
    project.write(docs="".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert len(load_suite(project.path)) == 4


def test_a_new_folder_has_one_case_of_its_own(tmp_path):
    create(tmp_path)
    assert list(load_suite(tmp_path)) == ["coach: knows the quota"]


@pytest.mark.parametrize(
    ("found", "expected", "result"),
    [
        ("52000", 52000, True),
        ("52000.5", 52000, False),
        ("Contract sent", "contract sent", True),
        ("Caf\u00e9\u2019s plan", "Cafe\u0301's\u00a0plan", True),
        (1, True, False),
        (True, 1, False),
        (None, "None", False),
        (None, 0, False),
        ("sNaN", 0, False),
        ([{"a": 1, "b": 2}, {"a": 1}], [{"a": 1}, {"a": 1, "b": 2}], True),
        ([{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 1}], False),
        ([1], [], False),
        ({"tasks": [{"due": "x"}]}, {"tasks.0.due": "x"}, True),
    ],
)
def test_what_fits_an_expected_value(found, expected, result):
    assert fits(found, expected) is result


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 2)), max_size=6), st.data())
def test_a_list_fits_parts_of_its_own_items_in_any_order(found, data):
    parts = [{k: v for k, v in item.items() if data.draw(st.booleans())} for item in found]
    assert fits(found, data.draw(st.permutations(parts)))
    assert not fits(found, [*parts, {}])
