"""Every line of a file is a row, a quarantined row, or reported as skipped."""

import random

import pyarrow.parquet as pq
import pytest

import farout
from farout.errors import InputError


def numbers(count, seed=0):
    draw = random.Random(seed)
    return [round(draw.uniform(90, 110), 2) for _ in range(count)]


def text(*lines):
    return "".join(f"{line}\n" for line in lines)


def body(width, rows=12):
    return [f"c{n}," + ",".join(map(str, numbers(width, n))) for n in range(rows)]


@pytest.mark.parametrize(
    ("above", "names"),
    [
        (["country,score,interval,", ",,lower,upper"], "country score lower upper"),
        (["gene,level,,,", ",,early,,late", ",a,b,c,d"], "gene a b c d"),
        (["shop,Sales,,Stock,", ",Q1,Q2,Q1,Q2"], "shop Sales_Q1 Sales_Q2 Stock_Q1 Stock_Q2"),
        ([",Sales,,Stock,", "shop,Q1,Q2,Q1,Q2"], "shop Sales_Q1 Sales_Q2 Stock_Q1 Stock_Q2"),
        ([",a,a,b,b", ",min,max,min,max", "shop,,,,"], "shop a_min a_max b_min b_max"),
        (["shop,2023,,2024,", ",H1,H2,H1,H2"], "shop 2023_H1 2023_H2 2024_H1 2024_H2"),
        (["country,GDP,,", ",2021,2022,2023"], "country 2021 2022 2023"),
        (["LOG1,box9,v2", "stamp,temp,volt", "TS,degC,V"], "stamp temp volt"),
        (["TOA5,site,CR1000,7,OS9", "stamp,temp,volt", "TS,Deg C,Volts", ",Avg,Min"], "stamp temp volt"),
        (["site,depth,flow", ",(fathoms),[cusec]"], "site depth flow"),
        (["site,qty,price", ",,$"], "site qty price"),
        (["Sales report,,", ",x,y"], "column_1 x y"),
        (["Account:,12345", "Holder:,Ann Lee", "", "Date,In,Out"], "Date In Out"),
        (["Bank,Branch,Holder", "Big,High St,Ann", "", "Date,In,Out"], "Date In Out"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_headers_keep_their_names(read_text, above, names):
    names = [name if name == "column_1" else name.replace("_", " ") for name in names.split()]
    found = read_text(text(*above, *body(len(names) - 1)))
    assert (found.table.column_names, found.table.num_rows, found.rejects) == (names, 12, [])
    assert found.told


def test_several_rows_that_could_be_the_header_name_the_setting(read_text):
    content = text("LOG1,box9,v2", "stamp,wind,gust", "TS,knots,beaufort", *body(2))
    with pytest.raises(InputError, match=r"Rows 1 to 3 .* `header`"):
        read_text(content)
    assert read_text(content, header=2).table.column_names == ["stamp", "wind", "gust"]
    assert read_text(content, header=[2, 3]).table.num_rows == 12


@pytest.mark.parametrize("early", [0, 5])
def test_a_row_of_data_is_not_taken_for_the_header(read_text, early):
    rows = [*["r,Bob,,"] * early, "s,Bob,hi,pending", *(f"t{n},Bob,n,{n}" for n in range(30))]
    found = read_text(text(",name,note,x", *rows))
    assert (found.table.column_names, found.table.num_rows) == (["column_1", "name", "note", "x"], len(rows))


@pytest.mark.parametrize("header", ["id,rain,", "id,rain"])
def test_an_unnamed_column_that_is_filled_late(read_text, header):
    found = read_text(text(header, *(f"{n},1.5,{'late' * (n >= 250)}" for n in range(300))))
    assert (found["column_3"][-1], found.rejects) == ("late", [])


def test_an_unquoted_comma_is_not_hidden_by_a_trailing_one(read_text):
    found = read_text(text("name,x,", *["a,1,"] * 9, "b,1,200,"))
    assert found.rejects == [(10, "the row has 4 fields, not 3", "b,1,200,")]


@pytest.mark.parametrize(
    ("first", "second"),
    [('5,"Best bolt,3', '{},pipe 6",4'), ('5,",3', '{},",4'), ('"5,a,3', '{},pipe 6",4')],
    ids=["inches", "ditto", "two columns"],
)
@pytest.mark.parametrize("end", [6, 20, 300])
def test_rows_between_two_stray_quotes_are_not_lost(read_text, first, second, end):
    rows = [f"{n},a,{n % 7}" for n in range(400)]
    rows[5], rows[end] = first, second.format(end)
    content = text("id,item,x", *rows)
    with pytest.raises(InputError, match=f"line 7: a quoted field runs over {end - 4} lines"):
        read_text(content)
    assert read_text(content, quote="").table.num_rows == 400
    assert f"no rows of their own: {end - 5}." in read_text(content, multiline=True).told


def test_an_address_of_several_lines_is_one_value(read_text, small_batches):
    found = read_text(text("id,address,x", *(f'{n},"{n} Main St,\nTown, Shire, UK",1' for n in range(50))))
    assert found["address"] == [f"{n} Main St,\nTown, Shire, UK" for n in range(50)]
    assert found.snapshot.details["joined_lines"] == 50


def test_skipped_lines_are_reported(read_text):
    rows = body(1)
    found = read_text(
        text("Sales", "shop,2025", *rows[:5], "shop,2025", *rows[5:], "", "Made in Leeds", "v2 of 3")
    )
    assert (found.table.num_rows, found.rejects) == (12, [])
    assert found.snapshot.details["skipped_below"] == ["Made in Leeds", "v2 of 3"]
    for words in ("above the data in table.csv: 'Sales'", "'Made in Leeds', and 1 more", "repeat the header"):
        assert words in found.told


def test_a_last_row_with_a_missing_value_is_no_note(read_text):
    assert read_text(text("shop,x", *body(1), "High Street,"))["shop"][-1] == "High Street"


def report(label, above=False, sizes=(10, 1, 6)):
    """Shops by region, with each region's subtotal. Totals are marked with a `!`."""
    lines, grand = [], 0
    for region, size in zip(("North", "South", "West"), sizes, strict=True):
        values = numbers(size, size)
        rows = [f"{region},shop {n},{value}" for n, value in enumerate(values)]
        total = f"!{label.format(region)},{sum(values):.2f}"
        lines += [total, *rows] if above else [*rows, total]
        grand += sum(values)
    return lines, f"!Grand Total,,{grand:.2f}"


SHOPS, SUM = [f"r,shop {n},{value}" for n, value in enumerate(numbers(30))], sum(numbers(30))
BELOW, GRAND = report("{} Total,")
REPORTS = {
    "subtotals": BELOW,
    "and a grand total": [*BELOW, GRAND],
    "grand total first": [GRAND, *BELOW],
    "subtotals above": report("Total {},", above=True)[0],
    "one label for all": report("{},Subtotal")[0],
    "unlabelled subtotals": report("{},")[0],
    "first": [f"!Total,,{SUM:.2f}", *SHOPS],
    "above a note": [*SHOPS, f"!Total,,{SUM:.2f}", "Source: head office,,"],
    "no label": [*SHOPS, f"!,,{SUM:.2f}"],
    "any label": [*SHOPS, f"!all,World,{SUM:.2f}"],
    "with suppressed figures": [*SHOPS, f"!TOTAL:,,{SUM + 100:.2f}"],
    "a firm": [*SHOPS, "r,Total Energies,102"],
    "a brand": [*SHOPS, "r,Total,102"],
    "a firm and a total": ["r,Total Energies,102", *SHOPS, f"!Summe,,{SUM + 102:.2f}"],
    "a category": [f"r{n},{sex},{x}" for n in range(9) for sex, x in (("F", 5), ("M", 6), ("Total", 11))],
    "a mere outlier": [*SHOPS, f"r,shop 30,{SUM + 5:.2f}"],
}


@pytest.mark.parametrize("lines", REPORTS.values(), ids=REPORTS)
def test_totals_are_known_by_their_arithmetic(read_text, small_batches, small_pieces, lines):
    content = text("region,shop,sales", *(line.lstrip("!") for line in lines))
    totals = [(n, "a row of totals", line[1:]) for n, line in enumerate(lines, 1) if line[0] == "!"]
    assert read_text(content).rejects == totals


@pytest.mark.parametrize("partition_by", [None, "region"])
def test_subtotals_do_not_block_a_publish(tmp_path, partition_by):
    (tmp_path / "t.csv").write_text(text("region,shop,sales", *(line.lstrip("!") for line in BELOW)))
    keys = {"partition_by": partition_by, "gates": {"max_total_change": 0.001}}
    result = farout.clean(tmp_path / "t.csv", output=tmp_path, publish=str(tmp_path / "t.parquet"), **keys)
    assert (result.status, result.rows["treated"], result.rows["quarantined"]) == ("passed", 17, 3)


def test_totals_can_be_kept(read_text):
    assert not read_text(text("region,shop,sales", *SHOPS, f"Total,,{SUM}"), keep_totals=True).rejects


def test_each_file_has_its_totals_and_they_decide_no_type(read, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(text("order_id,x", "1,5", "2,6", "3,7", "Total,18"))
    found = read("*.csv")
    assert found["order_id"] == [1, 2, 3, None] * 2
    assert [row for row, *_ in found.rejects] == [4, 8]


def test_files_may_spell_a_name_differently(read, tmp_path):
    (tmp_path / "a.csv").write_text("Region,Net Sales\nN,1\n")
    (tmp_path / "b.csv").write_text("region,net_sales,new\nS,2,3\n")
    found = read("*.csv")
    assert found.table.to_pydict() == {"Region": ["N", "S"], "Net Sales": [1, 2], "new": [None, 3]}
    assert "'region' as 'Region'" in found.told
    assert "Only some of the files have 'new'" in found.told


@pytest.mark.parametrize("end", ["", "\n"], ids=["no last line break", "a last line break"])
def test_notes_are_found_across_batches(read_text, small_batches, end):
    notes = ["", "Source: head office,", "Figures are provisional,"]
    found = read_text("\n".join(["shop,x", *(f"s{n},{n * n % 17}" for n in range(99)), *notes]) + end)
    assert found.table.num_rows == 99
    assert len(found.snapshot.details["skipped_below"]) == 2


def test_an_offices_units_and_ruled_line_are_no_data(read_text):
    rows = "".join(f"Land {n};{n * 37 % 101};{n * 13 % 29},5;{n % 7}\n" for n in range(1, 30))
    found = read_text(f";BIP;Erwerbstätige;Quote\n;Mill. EUR;1000;Prozent\n{rows}__________\nStand: 2024\n")
    assert (found.table.num_rows, found.rejects, found["BIP"][0]) == (29, [], 37)


def test_labels_that_are_given_once_are_pointed_out_and_can_be_filled_down(read_text, small_batches):
    shops = {"North": range(100, 130), "South": range(200, 230)}
    lines = ["shop,x"]
    for shop, values in shops.items():
        lines += [f"{shop * (not n)},{x}" for n, x in enumerate(values)] + [f"Total {shop},{sum(values)}"]
    assert "`fill_down`" in read_text("\n".join(lines), labels=["shop"]).told
    found = read_text("\n".join(lines), labels=["shop"], fill_down="Shop")
    assert found["shop"] == [*["North"] * 30, "Total North", *["South"] * 30, "Total South"]
    assert [row for row, *_ in found.rejects] == [31, 62]
    assert "`fill_down`" not in found.told


@pytest.mark.parametrize("keys", [{}, {"order_by": "day"}], ids=["one load", "daily loads"])
def test_totals_belong_to_no_load(tmp_path, keys):
    lines = ["shop,day,x"]
    for shop in "ab":
        values = numbers(60, ord(shop))
        lines += [f"{shop},2024-01-{n // 6 + 1:02},{x}" for n, x in enumerate(values)]
        lines.append(f"Total {shop},,{sum(values):.2f}")
    (tmp_path / "t.csv").write_text("\n".join(lines))
    result = farout.clean(tmp_path / "t.csv", group_by="shop", method="iqr", output=tmp_path / "runs", **keys)
    assert result.incidents.empty
    loads = pq.read_table(result.path / "loads.parquet").to_pandas()
    assert loads.loc[loads["column"].isna(), "observed"].sum() == 120


@pytest.mark.parametrize("label", ["run {}", "{}"], ids=["beside text", "among numbers"])
def test_statistics_below_the_data_are_totals_if_the_mean_is_right(read_text, label):
    values = numbers(40)
    lines = [
        "run,x",
        *(f"{label.format(n % 7)},{x}" for n, x in enumerate(values)),
        f"Total,{sum(values):.2f}",
    ]

    def totals(mean):
        found = read_text("\n".join([*lines, f"Mean,{mean:.2f}", "Std. dev.,5.8", "N,40"]))
        return [row for row, reason, _ in found.rejects if reason == "a row of totals"]

    assert totals(sum(values) / 40) == [41, 42, 43, 44]
    assert totals(sum(values) / 40 + 2) == [41]
    if label != "{}":
        lines[1] = f"Mean,{values[0]}"  # a category, then
        assert totals(sum(values) / 40) == [41]
