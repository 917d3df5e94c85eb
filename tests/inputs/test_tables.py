import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from citybook import InputError
from citybook.inputs.fields import Answer, Category, Id, Number, Text, Time
from citybook.inputs.sources import Dialect
from citybook.inputs.tables import Table

CLEAN = "zone,name,people,share\n06075,São Paulo,1307784,0.5\n5379.10,B,12,1.25\nNA,C,,-3.5\n"
EXPECTED = pd.DataFrame(
    {
        "zone": ["06075", "5379.10", "NA"],
        "name": ["São Paulo", "B", "C"],
        "people": [1307784, 12, np.nan],
        "share": [0.5, 1.25, -3.5],
    }
)
FIELDS = {
    "zone": Id("zone"),
    "name": Text("name"),
    "people": Number("people"),
    "share": Number("share"),
}
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = "zone;name;people;share\n06075;São Paulo;1.307.784;0,5\n5379.10;B;12;1,25\nNA;C;;-3,5\n"


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file


def column(write, field, *values, separator=",", **dialect):
    text = f"x{separator}other\n" + "".join(f"{value}{separator}a\n" for value in values)
    return Table(write(text), dialect=Dialect(**dialect)).select(x=field)["x"].tolist()


SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "title": "Zones, by name\n\n" + CLEAN,
    "padded title": "Zones,,,\n,,,\n" + CLEAN,
    "comments": "# Exported: 2021\n# Source: x\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "blank rows": "\n".join([HEADER, "", ROWS[0], ",,,", ROWS[1], "  ", ROWS[2], ",,,", ""]),
    "padded header": CLEAN.replace(HEADER, " Zone , NAME, People ,share "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "thousands": CLEAN.replace("1307784", '"1,307,784"'),
    "thousands with gaps": CLEAN.replace("1307784", "1\u00a0307\u00a0784"),
    "minus sign": CLEAN.replace("-3.5", "−3.5"),
    "separate accents": CLEAN.replace("ã", "a\u0303"),
    "more fields than headers": "\n".join([HEADER, *(row + ",," for row in ROWS)]),
    "census code": CLEAN.replace("C,,", "C,-666666666,"),
    "census mark": CLEAN.replace("C,,", "C,(X),"),
    "units row": CLEAN.replace(HEADER, HEADER + "\n,,persons,%"),
    "full-width digits": CLEAN.replace("1.25", "１．２５"),
    "totals row": CLEAN + "Total,,1307796,\n",
    "totals that do not add up": CLEAN + "TOTAL,,1300000,\n",
    "totals first": CLEAN.replace(HEADER, HEADER + "\nAll,,1307796,"),
    "subtotals": "\n".join(
        [HEADER, *ROWS[:2], ",North total,1307796,", ROWS[2], "Grand Total,,1307796,"]
    ),
    "notes": CLEAN + "\nSource: the census, 2021,,\nFigures are rounded\n",
    "unmarked note": CLEAN + "(3 rows affected),,,\n",
    "comment among the rows": CLEAN.replace("NA,", "# late returns\nNA,"),
    "markdown fence": "```csv\n" + CLEAN + "```\n",
    "repeated header": CLEAN.replace("NA,", HEADER + "\nNA,"),
    "grouped header": "Place,,Figures,Rates\n" + CLEAN,
    "title of several cells": "Report:,Zones,Date:,2024-01-01\n" + CLEAN,
    "signs": CLEAN.replace("0.5", "0.5%").replace("1.25", "1.25 %").replace("-3.5", "-3.5%"),
    "currency": CLEAN.replace("1307784", '"$1,307,784"').replace(",12,", ",$12,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(write, form):
    pd.testing.assert_frame_equal(Table(write(SAVED_AS[form])).select(FIELDS), EXPECTED)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.parquet", "a.xlsx", "it's [1].CSV"])
def test_every_container_reads_alike(tmp_path, name):
    path = tmp_path / name
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(CLEAN.encode()))
    elif name.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("folder/a.csv", CLEAN)
            archive.writestr("__MACOSX/._a.csv", "")
    elif name.endswith(".parquet"):
        EXPECTED.to_parquet(path)
    elif name.endswith(".xlsx"):
        EXPECTED.to_excel(path, index=False, startrow=2)
    else:
        path.write_bytes(CLEAN.encode())
    pd.testing.assert_frame_equal(Table(path).select(FIELDS), EXPECTED)


def test_a_row_of_data_is_not_taken_for_a_note_or_a_header(write):
    shops = Table(write("name,n\nQuay,1\n# 1 in town,2\n*Star cafe,3\nMill,\n"))
    assert (len(shops.select(n=Number("n"))), shops.excluded) == (4, {})
    assert len(Table(write(",rating\n0,yes\n1,no\n2,\n")).select(r=Answer("rating"))) == 3


def test_a_frame_reads_like_a_file():
    pd.testing.assert_frame_equal(Table(EXPECTED.set_axis([7, 7, 2])).select(FIELDS), EXPECTED)


def test_a_totals_row_is_counted_but_a_brand_called_total_stays(write):
    assert Table(write(SAVED_AS["totals row"])).excluded == {"rows of totals": 1}
    brands = Table(write("brand,pumps\nTotal,4\nShell,2\nTotal,6\n"))
    assert brands.select(pumps=Number("pumps"))["pumps"].tolist() == [4, 2, 6]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_then_read(write, encoding):
    path = write(CLEAN, encoding=encoding)
    with pytest.raises(InputError, match='parameter "encoding"'):
        Table(path).select(FIELDS)
    found = Table(path, dialect=Dialect(encoding=encoding)).select(FIELDS)
    pd.testing.assert_frame_equal(found, EXPECTED)


def test_a_bad_byte_far_into_a_file_is_named_too(write):
    path = write("a,b\n" + "x,1\n" * 60_000 + "é,2\n" + "x,1\n" * 9_000, encoding="cp1252")
    with pytest.raises(InputError, match='parameter "encoding"'):
        Table(path).select(a=Text("a"))


def test_ids_match_whether_or_not_they_were_saved_as_floats(write):
    assert column(write, Id("x"), "12.0", "12", "JC105", "0.10") == ["12", "12", "JC105", "0.10"]
    floats = Table(pd.DataFrame({"x": [12.0, np.nan]})).select(x=Id("x"))["x"]
    assert floats[0] == "12" and pd.isna(floats[1])


@pytest.mark.parametrize(
    ("field", "kept"), [(Id, ["NA", "None", "-"]), (Category, ["NA", "None"]), (Answer, ["None"])]
)
def test_what_stands_for_no_value_depends_on_the_field(write, field, kept):
    found = column(write, field("x"), "NA", "None", "-", "NULL", "n/a", "\\N")
    assert [value for value in found if pd.notna(value)] == kept


def test_an_ambiguous_number_asks_for_the_decimal_mark(write):
    with pytest.raises(InputError, match=r'1\.234 could hold.*"decimal"'):
        column(write, Number("x"), "1.234", "12", separator=";")
    assert column(write, Number("x"), "1.234", separator=";", decimal="comma") == [1234]
    assert column(write, Number("x"), "1.234", separator=";", decimal="point") == [1.234]


def test_a_decimal_comma_far_into_a_file_is_found(write):
    assert column(write, Number("x"), *[1] * 3000, "2,5", separator=";")[-1] == 2.5


@pytest.mark.parametrize(
    "written",
    [
        "2020-04-13 17:05:00",
        "2020-04-13T17:05",
        "2020-04-13 17:05:00.0000",
        "2020/04/13 17:05",
        "4/13/2020 17:05",
        "4/13/20 5:05 PM",
        "13.04.2020 17:05:00",
        "13 Apr 2020 17:05:00",
        "43934.7118055556",
        "2020-04-13T17:05:00-04:00",
        "2020-04-13T21:05:00Z",
        "2020-04-13 21:05:00 UTC",
        "2020-04-13T23:05+02:00",
        "2020-04-14 02:35:00+0530",
        "2020-04-13 17:35:00.000 -03:30",
        "2020-04-13 05:05:00 PM",
        "2020-04-13 5:05 p.m.",
        "2020-04-13 09:05 PM UTC",
        "04/13/2020 05:05PM",
        '"Monday, April 13th, 2020 5:05\u202fPM"',
        "13-APR-20 17:05",
        "20200413T170500",
        "20200413T210500Z",
        "202004131705",
        "1586811900",
        "1586811900000",
    ],
)
def test_times_in_any_usual_form_give_the_local_clock(write, written):
    found = column(write, Time("x", timezone="America/New_York"), written)
    assert found == [pd.Timestamp("2020-04-13 17:05")]


@pytest.mark.parametrize(
    "odd",
    [
        "2020-04-13 17:05:00 EST",
        "2020-04-13 17:05:00 approx",
        "2020-04-13 17:05:00+02:00",
        "2020-04-13 17:05 PM",
        "2020-04-31 17:05:00",
        "20-04-13 17:05:00",
        "13/04/2020 17:05",
        "43934",
        "infinity",
    ],
)
def test_a_time_is_read_whole_in_its_column_s_format_or_refused(write, odd):
    plain = ["2020-04-13 17:05:00", "2020-04-14", "2020-04-15 9:05"]
    with pytest.raises(InputError, match=r"1 unreadable date \(first: .*, row 5\)"):
        column(write, Time("x", timezone="Europe/Paris"), *plain, odd)


@pytest.mark.parametrize("hour", ["17", "17.0", "17:00", "17:00:00", "5 PM", "17:00-17:59"])
@pytest.mark.parametrize(
    "date", ["2020-04-13", "04/13/2020 12:00:00 AM", "2020-04-13 00:00:00", "20200413"]
)
def test_a_date_and_an_hour_are_joined(date, hour):
    table = Table(pd.DataFrame({"d": [date, date], "h": [hour, None]}))
    found = table.select(t=Time("d", clock="h"))["t"]
    assert found.tolist() == [pd.Timestamp("2020-04-13 17:00"), pd.NaT]


@pytest.mark.parametrize("hour", ["24", "17.5", "06:00-10:00", "evening"])
def test_what_is_not_one_hour_is_refused(hour):
    with pytest.raises(InputError, match="hours from 0 to 23"):
        Table(pd.DataFrame({"d": ["2020-04-13"], "h": hour})).select(t=Time("d", clock="h"))


@pytest.mark.parametrize(
    "month", ["2020-04", "04/2020", "Apr 2020", "April 2020", "Apr-20", "202004"]
)
def test_a_month_is_known_for_a_whole_one(month):
    example = Table(pd.DataFrame({"t": [month]})).time_example(Time("t"))
    assert str(example) == f"We read “{month}” as the whole of April 2020."


@pytest.mark.parametrize("values", [[True], [pd.Timedelta(hours=1)], [[1, 2]], [7]])
def test_a_type_that_is_not_a_time_is_refused(values):
    with pytest.raises(InputError, match="unreadable date"):
        Table(pd.DataFrame({"t": values})).select(t=Time("t"))


@pytest.mark.parametrize("month", [4, 4.0, "04", "Apr", "April"])
def test_a_year_and_a_month_are_joined(month):
    example = Table(pd.DataFrame({"y": [2020], "m": month})).time_example(Time("y", clock="m"))
    assert (example.read, example.unit) == (pd.Timestamp("2020-04-01"), "month")


def test_a_wrong_order_is_refused_and_never_bends_a_date(write):
    with pytest.raises(InputError, match="unreadable date"):
        column(write, Time("x"), "22/09/2020", date_order="ymd")


def test_a_plain_date_is_the_same_day_in_any_zone(write):
    found = column(write, Time("x", timezone="America/Lima"), "2020-04-13", utc=True)
    assert found == [pd.Timestamp("2020-04-13")]


def test_a_file_has_one_decimal_mark(write):
    table = Table(write('a,b\n1.5,"2,5"\n1.25,3\n'))
    with pytest.raises(InputError, match=r"first: 2,5, row 2.*a decimal point"):
        table.select(a=Number("a"), b=Number("b"))
    with pytest.raises(InputError, match='"decimal"'):
        column(write, Number("x"), "487", "1.276")


def test_a_spreadsheet_s_numbers_are_never_in_doubt(tmp_path):
    pd.DataFrame({"a": [487, 1.276], "b": "1,5"}).to_excel(tmp_path / "a.xlsx", index=False)
    table = Table(tmp_path / "a.xlsx", dialect=Dialect(decimal="comma"))
    assert table.select(a=Number("a"))["a"].tolist() == [487, 1.276]


@pytest.mark.parametrize(("label", "problem"), [("Total", "total"), ("zone", "repeated heading")])
def test_a_row_that_is_not_data_stops_the_run_if_it_was_not_left_out(write, label, problem):
    rows = "a,1\n" * 30_000
    with pytest.raises(InputError, match=rf"1 {problem} \(first: {label}, row 30002\)"):
        Table(write(f"zone,n\n{rows}{label},n\n{rows}")).select(zone=Id("zone"))


def test_a_wide_table_is_stacked_and_its_faults_keep_their_rows(write):
    def long(text):
        table = Table(write(text)).stacked([], ["1", "2"], ["a", "b", "n"], blanks=False)
        return table.select(a=Id("a"), b=Id("b"), n=Number("n")).to_numpy().tolist()

    assert long(",1,2\n1,5,\n2,7,8\n") == [["1", "1", 5], ["2", "1", 7], ["2", "2", 8]]
    with pytest.raises(InputError, match="first: x, row 3"):
        long(",1,2\n1,5,\n2,7,x\n")


def test_ambiguous_dates_ask_for_their_order(write):
    with pytest.raises(InputError, match='"date_order"'):
        column(write, Time("x"), "01/02/2024")
    assert column(write, Time("x"), "01/02/2024", date_order="dmy") == [pd.Timestamp("2024-02-01")]


def test_one_file_settles_the_date_order_of_another(write, tmp_path):
    write("t,n\n01/02/2024,1\n", "a.csv")
    write("t,n,extra\n13/02/2024,1,x\n", "b.csv")
    found = Table(tmp_path / "*.csv").select(t=Time("t"))["t"]
    assert found.tolist() == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-13")]


def test_universal_time_needs_a_zone(write):
    with pytest.raises(InputError, match='"timezone"'):
        column(write, Time("x"), "2020-04-13T21:05:00Z")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "table.csv is empty"),
        ("count,b\n", "a header but no rows"),
        ("1,2\n3,4\n", "has no header"),
        ("cuont,b\n1,2\n", 'no column "count". Did you mean "cuont"'),
        ("count,count\n1,2\n", '2 columns named "count"'),
        ("count,b\n1,a\n-4,a\n-1,a\n", r'"count" has 2 negative values \(first: -4, row 3\)'),
        ("count,b\n1,a\nabout 3,a\n", r"1 non-numeric value \(first: about 3, row 3\)"),
        ("count,b\n1,a\n2,a\n3%,a\n", r"first: 3%, row 4.*no unit"),
        ("count,b\n1%,a\n2%,a\n3,a\n", r"first: 3, row 4.*the sign %"),
        ("count,b\n18_24,a\n", "non-numeric"),
        ("count,b\n1,a\ninf,a\n", "1 infinite value"),
        ("count,b\n1.5,a\n", "1 fractional value"),
        ("count,b\n1,a\n,a\n", r"1 missing value \(first: row 3\)"),
        ("b,count\na,1\na,1\nx,3,1\n", r"1 row with more values .* \(first: row 4\)"),
        ('count,b\n1,a\n2,"open\n3,a\n4,a\n', "quot"),
    ],
)
def test_bad_input_is_refused_with_its_cause(write, text, message):
    field = Number("count", minimum=0, whole=True, required=True)
    with pytest.raises(InputError, match=message):
        Table(write(text)).select(count=field)
    with pytest.raises(InputError, match=message):
        list(Table(write(text)).batches(count=field))


def test_a_hostile_column_name_is_only_a_name(write):
    name = "a'); DROP {{x}} \"b"
    quoted = name.replace('"', '""')
    table = Table(write(f'"{quoted}",b\n3,4\n'))
    assert table.select({name: Number(name)})[name].tolist() == [3]


def test_a_query_aggregates_over_files(write, tmp_path):
    write("zone,n\n1,2\n", "a.csv")
    write("N;ZONE\n3;1.0\n", "b.csv")
    sql = "SELECT zone, sum(n) AS n FROM rows GROUP BY zone"
    found = Table(tmp_path / "*.csv").query(sql, zone=Id("zone"), n=Number("n"))
    assert found.to_dict("records") == [{"zone": "1", "n": 5}]


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        EXPECTED.head(1).to_excel(book, sheet_name="old", index=False)
        EXPECTED.to_excel(book, sheet_name="new", index=False)
        pd.DataFrame({"Read me": ["Rounded."]}).to_excel(book, sheet_name="notes", index=False)
    with pytest.raises(InputError, match=r'"sheet".*"old", "new"\.'):
        Table(tmp_path / "a.xlsx")
    assert len(Table(tmp_path / "a.xlsx", dialect=Dialect(sheet="new")).select(FIELDS)) == 3
