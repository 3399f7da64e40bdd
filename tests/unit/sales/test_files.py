# ruff: noqa: RUF001 (names in other scripts)
import contextlib
import json
from importlib.resources import files

import openpyxl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from morpheus_llm.errors import MorpheusError
from morpheus_sales.files.sellers import read_sellers
from morpheus_sales.identity import Seller
from morpheus_sales.labels import column_labels
from tests.cli import morpheus

CLEAN = "Company,Website\nCafé Olmo,olmo.com\nAcme,acme.com\n"
SELLERS = [("Café Olmo", "olmo.com"), ("Acme", "acme.com")]
generated = settings(
    derandomize=True,
    max_examples=100,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def read(tmp_path):
    def read(content, **chosen):
        path = tmp_path / "sellers.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sellers(path, chosen)

    return read


def pairs(file):
    return [(seller.name, seller.domain) for seller in file.sellers]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("Company,Website", " COMPANY_NAME ,Website URL (required)"),
        "Sellers\nExported 1 May, by Sam\n\n" + CLEAN.replace("\n", "\n,\n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("Acme", "\x1b[32mAcme\x1b[0m"),
    ],
)
def test_files_as_people_save_them_give_the_same_sellers(read, content):
    assert pairs(read(content)) == SELLERS


def test_utf8_is_never_taken_for_another_encoding(read):
    assert pairs(read("Company\n" + "妨惑攻唇" * 5)) == [("妨惑攻唇" * 5, None)]


def test_hubspots_export_keeps_record_ids(tmp_path):
    header = ["Record ID", "Company name", "Company owner", "Company Domain Name", "Website URL"]
    rows = [header, [30123456789, "Acme", "Sam", None, "https://acme.com"], [], [7, "N/A"]]
    path = workbook(tmp_path / "export.xlsx", Companies=rows, Summary=[["Exported", "today"]])
    file = read_sellers(path)
    assert pairs(file) == [("Acme", "acme.com")]
    assert file.sellers[0].hubspot_ids == {"30123456789"}
    assert [row["row"] for row in file.skipped] == [4]


def test_two_sheets_of_sellers_need_a_choice(tmp_path):
    path = workbook(tmp_path / "two.xlsx", EU=[["Company"], ["A"]], US=[["Company"], ["B"]])
    with pytest.raises(MorpheusError, match=r"EU, US.*--sheet"):
        read_sellers(path)
    assert pairs(read_sellers(path, sheet="US")) == [("B", None)]


@pytest.mark.parametrize("cell", ["XFD1000000", "H1048576", "XFD900"])
def test_a_workbook_with_a_far_cell_is_refused_before_it_is_read(tmp_path, cell):
    book = openpyxl.Workbook()
    book.active["A1"], book.active[cell] = "Company", "x"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(MorpheusError, match=f"reaches to {cell},"):
        read_sellers(tmp_path / "far.xlsx")


def test_a_small_workbook_that_repeats_a_long_text_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "small.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Company", *["x" * 30_000] * 7000])
    assert (tmp_path / "small.xlsx").stat().st_size < 100_000
    with pytest.raises(MorpheusError, match="unpacks to over") as refusal:
        read_sellers(tmp_path / "small.xlsx")
    assert refusal.value.code == "too_large"


def test_a_wide_header_over_many_short_rows_is_refused(read):
    with pytest.raises(MorpheusError, match="spans over 50,000,000 cells"):
        read("Company" + "," * 10_000 + "\nAcme" * 5001)


def test_every_row_keeps_its_cells_and_its_own_name_and_id(read):
    file = read(
        "Record ID,Company,Website,Note\n1,,www.acme.com, as typed \n2,Acme Ltd,acme.com,007\n"
        "3,ACME Limited\n4,,,call back\n"
    )
    assert file.header == ["Record ID", "Company", "Website", "Note"]
    assert [row.cells[3] for row in file.rows] == [" as typed ", "007", "", "call back"]
    assert [row.seller and (row.seller.name, row.seller.hubspot_ids) for row in file.rows] == [
        *[("", {"1"}), ("Acme Ltd", {"2"}), ("ACME Limited", {"3"})],
        None,
    ]
    assert pairs(file) == [("Acme Ltd", "acme.com")]
    assert (file.sellers[0].hubspot_ids, file.merged) == ({"1", "2", "3"}, 2)


def test_no_two_columns_share_a_label():
    labels = column_labels(["Note (3)", "Note", "Note", ""])
    assert labels == ["Note (3)", "Note", "Note (3) (3)", "Column (4)"]


def test_one_oversized_row_fails_alone(read):
    file = read(f"Company,Note\nAcme,{'x' * 200_000}\nBorel,\n")
    assert pairs(file) == [("Borel", None)]
    assert "over 50,000 characters" in file.rows[0].reason


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "Nazwa firmy;Miasto\nŚwieże Pieczywo Józef;Łomża\nKsięgarnia Żak;Białystok"),
        ("cp1250", "Název firmy;Město\nŘeznictví Černý;Příbram\nKvětinářství Růžička;Děčín"),
        ("cp1251", "Company;Город\nМастерская подарков;Казань\nКнижная лавка;Самара"),
        ("cp1252", "Empresa;Ciudad\nMuñoz y Peña;Logroño\nAlmacén Ibáñez;Cádiz"),
    ],
)
def test_an_older_encoding_is_recognised_and_named(read, encoding, text):
    file = read(text.encode(encoding))
    assert [row.cells for row in file.rows] == [line.split(";") for line in text.split("\n")[1:]]
    assert "--encoding" in file.warnings[0]


def test_an_encoding_can_be_given(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("Company\nIşık".encode("cp1254"))
    assert pairs(read_sellers(path, encoding="cp1254")) == [("Işık", None)]
    for wrong, cause in (("utf-8", "is not utf-8"), ("klingon", "no encoding"), ("hex", "no enc")):
        with pytest.raises(MorpheusError, match=cause):
            read_sellers(path, encoding=wrong)


@pytest.mark.parametrize(
    "start",
    [
        "Yritys;Kaupunki;Kotisivu;Sähköposti",
        "Sellers\n\nYritys;Kaupunki;Kotisivu;Sähköposti",
        "会社名;都市;ウェブサイト;メール",
        "Exhibitor / Company;Town;Online;Write to",
        "Nombre de la empresa;Ciudad;Sitio web;Correo",
    ],
)
def test_columns_are_found_in_any_language(read, start):
    file = read(
        f"{start}\nKoivu Design;Oulu;koivudesign.fi;\nLumi Kahvi;Turku;;info@lumikahvi.fi\n"
        "Vendor;Espoo;;\n"
    )
    assert pairs(file) == [
        *[("Koivu Design", "koivudesign.fi"), ("Lumi Kahvi", "lumikahvi.fi")],
        ("Vendor", None),
    ]


@pytest.mark.parametrize("heading", ["ID de registro", "Tietueen ID"])
def test_a_translated_hubspot_export_keeps_ids_and_countries(read, heading):
    file = read(f"{heading},Nimi,Verkkotunnus,Maa\n30123456789,Koivu Oy,koivu.fi,Suomi\n")
    assert file.sellers == [Seller("Koivu Oy", "koivu.fi", {"30123456789"}, None, "Suomi")]


def test_a_column_of_people_is_not_taken_for_companies(read):
    people = "Ann Lee,ann@fernwool.com,Fern Wool\nBo Ray,b.ray@fernwool.com,Fern Wool\n"
    assert pairs(read("Name,Email,Yritys\n" + people)) == [("Fern Wool", "fernwool.com")]
    assert pairs(read("Name,Email\n" + people.replace(",Fern Wool", ""))) == [("", "fernwool.com")]


@pytest.mark.parametrize(
    ("below", "sellers"),
    [
        ("\nOpen accounts\nCopyright 2027\nOur Firm Ltd\n", []),
        (",,\nOpen accounts,,\nErstellt am 02.01.2027,,\nOur Firm Ltd,,\n", []),
        ("\nOffene Konten\nNur intern\n", []),
        ("Elm,,\nGenerated by Sam\n", ["Elm"]),
        ("Grand Total (2 records),,12\n", []),
        ("\nElm,,\nFir,,\n", ["Elm", "Fir"]),
        ("Elm\nFir 24/7\n", ["Elm", "Fir 24/7"]),
    ],
)
def test_a_footer_is_skipped_and_a_lone_name_is_not(read, below, sellers):
    file = read("Company,Website,Seats\nAcme,acme.com,5\nOak,oak.com,7\n" + below)
    assert [seller.name for seller in file.sellers] == ["Acme", "Oak", *sellers]
    assert len(file.rows) == 2 + sum(bool(line.strip(",")) for line in below.splitlines())


def test_a_name_shared_by_two_domains_joins_neither(read):
    assert len(read("Company,Website\nAcme,acme.com\nAcme,acme.de\nAcme,\n").sellers) == 3


def test_skipped_rows_have_the_spreadsheets_numbers_and_a_reason(read):
    file = read(
        'Title\n\nCompany,Website,Note\nA,a.com,"two\nlines"\n,x@gmail.com\n\n'
        ",facebook.com\n,soon\n,,call back\nB, Inc.,b.com,note\nCompany,Website,Note\n"
    )
    expected = {5: "free-mail", 7: "shared host", 8: "not a website", 9: "no name"}
    expected |= {10: "more cells", 11: "repeats the header"}
    assert [row["row"] for row in file.skipped] == list(expected)
    assert all(expected[row["row"]] in row["reason"] for row in file.skipped)


def test_an_ambiguous_header_is_named_and_a_choice_settles_it(read):
    content = "Seller,Store\nA,B\n"
    with pytest.raises(MorpheusError, match=r"'Seller' or 'Store'.*--name-column"):
        read(content)
    assert pairs(read(content, name="store")) == [("B", None)]
    assert pairs(read("Who,Where\nA,a.com\n", name="Who", website="Where")) == [("A", "a.com")]


@pytest.mark.parametrize(
    "content",
    [
        "Company,Type,Source\nAcme,Vendor,Website\n",
        ",Company,Type\n0,Acme,Vendor\n",
        "Sellers\n\nCompany\nAcme\n",
        "Account:,Ours\nCompany,Notes\nAcme,\n",
    ],
)
def test_a_title_or_a_cell_that_reads_like_a_heading_is_not_the_header(read, content):
    assert pairs(read(content)) == [("Acme", None)]


def test_a_wider_data_row_that_reads_like_a_header_does_not_replace_it(read):
    for header, first in (("Company,Type,Website,", "acme.com"), ("Company,Type,,", None)):
        file = read(f"{header}\nAcme,Brand,{first or ''},\nGamma,Brand,none,call back\n")
        assert pairs(file) == [("Acme", first), ("Gamma", None)]


def test_a_website_that_cannot_be_used_is_reported(read):
    file = read('Company,Website\nAcme,"www.acme,com"\nMr.Coffee,\n')
    assert pairs(file) == [("Acme", None), ("Mr.Coffee", None)]
    assert [warning[:6] for warning in file.warnings] == ["Row 2:"]


def test_the_reps_email_names_no_seller(read):
    assert pairs(read("Company,Email (account owner)\nAcme,sam@ours.com\n")) == [("Acme", None)]


def test_a_bare_list_of_addresses_needs_no_header(read):
    assert pairs(read("a.com\nada@b.com\n")) == [("", "a.com"), ("", "b.com")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("Wer,Ort,Wo\nOak,Ulm,x1.com\nElm,Jena,\n", "'Wer' or 'Ort'.*--name-column"),
        ("Eins,Zwei\na.com,b.com\n", "'Eins' or 'Zwei'.*--website-column"),
        ("Acme,acme.com\nOak,oak.com\n", "not with headings"),
        ('Company\nA\n"B\nC\n', "Row 3 opens a quote"),
        ('Company,Note\nA,"big one\nB,x\nC,"ok"\n', "quote that is never closed"),
        ("Account,Name\n10023,Acme\n", "'Account' or 'Name'"),
        ("Company,Online\nAcme,fair.com\n", "'Online' seems to hold websites"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\x89PNG\0\0\x81", "not text"),
    ],
)
def test_an_unreadable_file_names_the_cause(read, content, cause):
    with pytest.raises(MorpheusError, match=cause):
        read(content)


def test_an_oversized_file_is_refused(read, monkeypatch):
    monkeypatch.setattr("morpheus_sales.files.spreadsheet.MAX_BYTES", 10)
    with pytest.raises(MorpheusError, match="over 10 bytes"):
        read(CLEAN)


@generated
@given(st.sampled_from([b"", b"PK\x03\x04", b"\xff\xfe", b"Company,Email\n"]), st.binary())
def test_any_bytes_give_sellers_or_a_named_error(read, start, rest):
    with contextlib.suppress(MorpheusError):
        assert all(seller.name or not seller.needs_look_up for seller in read(start + rest).sellers)


@generated
@given(st.lists(st.lists(st.sampled_from(["A", "a ltd", "a.com", "x@gmail.com", "-"]), min_size=1)))
def test_every_row_is_a_seller_a_duplicate_or_skipped(read, rows):
    file = read("\n".join(map(",".join, [["Company", "Website"], *rows])))
    assert len(file.sellers) + file.merged + len(file.skipped) == len(rows)
    assert len({seller.key for seller in file.sellers}) == len(file.sellers)


def test_a_dry_run_prints_sellers_and_skipped_rows_without_aws():
    sample = files("morpheus_local") / "samples/sellers.csv"
    ran = morpheus("enrich", sample, "--dry-run", "--json", "--limit", "2", "--stage", "prod")
    assert json.loads(ran.stdout) == {
        "sellers": [
            {"name": "Northwind Traders", "domain": "northwind-traders.example"},
            {"name": "Harbor & Pine", "domain": "harbor-and-pine.example"},
        ],
        "skipped": [
            {"row": 10, "reason": "gmail.com is a free-mail address, which names no company"}
        ],
    }
    assert "Estimated cost: $0.07" in ran.stderr


@pytest.mark.parametrize(
    "row",
    [
        "Oak & Ember,[oak.com](https://oak.com/)",
        'Oak & Ember,"=HYPERLINK(""https://oak.com"",""Shop"")"',
        '<b>Oak &amp; Ember</b>&nbsp;,"<a href=""https://oak.com"">Shop</a>"',
    ],
)
def test_markup_around_a_name_or_a_link_is_dropped(read, row):
    assert pairs(read(f"Company,Website\n{row}\n")) == [("Oak & Ember", "oak.com")]


@pytest.mark.parametrize("error", ["#SPILL!", "#NULL!", "#NV", "#BEZUG!", "#¿NOMBRE?", "#N/D"])
def test_a_formulas_error_is_no_name(read, error):
    file = read(f"Company,City\n{error},Ulm\n#1 Socks,Ulm\nSalt&notes,Ulm\n")
    assert pairs(file) == [("#1 Socks", None), ("Salt&notes", None)]


def test_a_hidden_sheet_is_read_only_when_it_is_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", New=[["Company"], ["A"]], Old=[["Company"], ["B"]])
    book = openpyxl.load_workbook(path)
    book["Old"].sheet_state = "hidden"
    book.save(path)
    assert pairs(read_sellers(path)) == [("A", None)]
    assert pairs(read_sellers(path, sheet="Old")) == [("B", None)]


def test_a_file_without_names_is_told_how_to_go_on(read):
    content = "Website,Notes\nacme.com,Wholesale\n,No site yet\n"
    with pytest.raises(MorpheusError, match=r"'Notes'.*or give --website-column to skip"):
        read(content)
    assert pairs(read(content, website="Website")) == [("", "acme.com")]
