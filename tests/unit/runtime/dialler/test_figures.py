import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcore.dialler.figures import figures_in

SOURCES = figures_in(
    "EU launch (48000 GBP, to close 2027-01-23). Catalogue (12480 USD). Has 15 staff."
    " 2026-11-29 call: The pilot beat its target by 18%. Finance signs over £40,000, by March 5th."
)


@pytest.mark.parametrize(
    "line",
    [
        "A £48,000 deal closes on 23 January.",
        "48k GBP, due Jan 23, 2027",
        "About $12.5k is open; 48.000 GBP too, or 48 000.",
        "On 29/11/2026, or 11/29/26, the pilot was 18 percent ahead",
        "It closes on 2027/01/23, or 23-Jan-2027. It closes 1/23. Support is 24/7.",
        "Eighteen per cent up in November 2026",
        "Finance decides on 5 March above forty thousand pounds",
        "Ask 3 questions at 9:30 about Q1 and B2B. She may be one of 2 buyers in 2027.",
    ],
)
def test_a_figure_is_borne_out_however_it_is_written(line):
    assert SOURCES.support(line)


@pytest.mark.parametrize(
    "line",
    [
        "Offer a 15% discount",
        "Offer ten percent off",
        "The deal is £45,000",
        "The deal is $48,000",
        "The deal is worth 50k",
        "It is worth £4.8m",
        "A fee of $15",
        "It closes on 2027-01-24",
        "It closes on January 23, 2026",
        "They last spoke on 5 November",
        "They renew in June",
        "Due by 3/9",
        "A customer since 2019",
        "It is worth two hundred thousand",
        "They sell half a million a year",
        "It closes on 2027/01/24",
        "It closes 24-Jan-2027",
        "It closes 1/24",
    ],
)
def test_an_invented_figure_is_not(line):
    assert not SOURCES.support(line)


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("two hundred and fifty thousand", 250_000),
        ("a hundred grand", 100_000),
        ("forty-five thousand five hundred pounds", 45_500),
        ("twelve hundred", 1200),
        ("half a million", 500_000),
        ("12 480 €", 12_480),
        ("CHF 12'500", 12_500),
        ("₹4,50,000", 450_000),
        ("4.5 lakh", 450_000),
    ],
)
def test_an_amount_is_read_whole(said, value):
    assert [number.value for number in figures_in(said).numbers] == [value]


def test_both_ends_of_a_range_have_its_unit():
    assert figures_in("Wants 10-15% off 40-45k.").support("Offer 10% to 15% on £40,000")
    assert not figures_in("Offer 15% at most. Has 5 shops.").support("Offer 5-15% off")
    assert figures_in("Sales rose from 12 to 15%.").support("Up to 15%")


@given(st.text() | st.lists(st.sampled_from([*"0159.,/-%£k ", "May", "2027", "ten"])).map("".join))
def test_any_text_bears_itself_out(text):
    assert figures_in(text).support(text)


def test_a_bare_day_must_be_the_day_of_some_date():
    known = figures_in("to close 2027-01-07")
    assert known.support("It closes on the 7th.") and known.support("She is on the 3rd floor.")
    assert not known.support("It closes on the 19th.")


@pytest.mark.parametrize(
    ("source", "is_money"),
    [
        ("They list 2000 products", False),
        ("The price list has 2000 lines", False),
        ("2k followers", False),
        ("A 2000-seat office", False),
        ('"numberofemployees": "2000", "city": "Leeds"', False),
        ("The budget is tight. Headcount is 2000.", False),
        ("Their budget is 2000.", True),
        ("Quoted 2,000 a month", True),
        ("A 2000 fee", True),
        ("She said 2k", True),
    ],
)
def test_a_count_does_not_bear_out_an_amount(source, is_money):
    assert figures_in(source).support("Offer $2,000") == is_money
