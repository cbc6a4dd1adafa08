import io
import struct
import zipfile

import openpyxl
import pytest

from kgmerge_assets.model.errors import DataError

NODES = {"A1": "id", "B1": "name", "A2": "A:1", "B2": "one"}
TEXT = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'


def xlsx(cells, notes=None, edit=lambda xml: xml):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for sheet, values in ((book.active, cells), (book.create_sheet("notes"), notes or {})):
        for address, value in values.items():
            sheet[address] = value
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        return zipped({name: edit(archive.read(name)) for name in archive.namelist()})


def zipped(entries):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return packed.getvalue()


def ods(*rows):
    table = "".join(f'<table:table-row table:number-rows-repeated="{n}">{cells}</table:table-row>' for n, cells in rows)
    content = f'<office:spreadsheet><table:table table:name="s">{table}</table:table></office:spreadsheet>'
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": mimetype, "META-INF/manifest.xml": "<m/>", "content.xml": content})


def test_an_error_cell_is_kept_as_its_text(read):
    found = read.nodes(xlsx(NODES | {"A3": "A:2", "B3": "#N/A", "A4": "A:3", "B4": "#DIV/0!"}), "n.xlsx")
    assert found["name"] == ["one", "#N/A", "#DIV/0!"]


def test_a_formula_needs_a_stored_value(read):
    def stored(value):
        return xlsx(NODES | {"B2": "=1+1"}, edit=lambda xml: xml.replace(b"<v />", b"<v>%d</v>" % value))

    assert read.nodes(stored(2), "n.xlsx")["name"] == ["2"]
    assert read.nodes(xlsx(NODES, notes={"A1": "=1+1"}), "n.xlsx")["name"] == ["one"]
    formula = '<table:table-cell table:formula="of:=1+1"/>'
    for content, name in [
        (xlsx(NODES | {"B2": "=1+1"}), "n.xlsx"),
        # XlsxWriter stores 0 for every formula.
        (stored(0), "n.xlsx"),
        (ods((1, TEXT.format("id") + TEXT.format("name")), (1, TEXT.format("A:1") + formula)), "n.ods"),
    ]:
        with pytest.raises(DataError, match="cell B2: the formula has no stored value"):
            read.nodes(content, name)


def test_a_stray_cell_far_away_is_read(read):
    gap = '<table:table-cell table:number-columns-repeated="94"/>'
    rows = [(1, TEXT.format("id") + TEXT.format("name")), (1, TEXT.format("A:1") + TEXT.format("one"))]
    for content, name, column in [
        (xlsx(NODES | {"CQ1048576": "x"}), "n.xlsx", 95),
        (xlsx(NODES | {"XFD1048576": "x"}), "n.xlsx", 16384),
        (ods(*rows, (1048573, gap), (1, gap + TEXT.format("x"))), "n.ods", 95),
    ]:
        found = read.nodes(content, name)
        assert (found["_row"], found["name"]) == ([2], ["one"])
        assert [(row["_row"], row["content"]) for row in found.rejected] == [(1048576, f'{{"column_{column}":"x"}}')]


def test_a_sheet_past_a_limit_is_refused(read):
    diagonal = {f"{openpyxl.utils.get_column_letter(n)}{n}": 1 for n in range(1, 6000)}
    dimensions = b"\x94\x01\x10" + struct.pack("<4I", 0, 1048575, 0, 94)
    wide = TEXT.format("a").replace("cell ", 'cell table:number-columns-repeated="1000" ')
    for content, name in [
        (xlsx(diagonal), "n.xlsx"),
        (ods((1048576, wide)), "n.ods"),
        (zipped({"xl/workbook.bin": b"", "xl/worksheets/sheet1.bin": dimensions}), "n.xlsb"),
    ]:
        with pytest.raises(DataError, match="span over 30,000,000 cells"):
            read.nodes(content, name)


def test_a_sheet_follows_the_rules_for_headers_and_comments(read):
    shifted = {"B2": "id", "C2": "name", "B3": "# A:0", "C3": "zero", "B4": "A:1", "C4": "one"}
    found = read.nodes(xlsx(shifted), "download")
    assert (found["_row"], [row["reason"] for row in found.rejected]) == ([4], ["a comment"])
    with pytest.raises(DataError, match="row 3: this is a second header"):
        read.nodes(xlsx(NODES | {"A3": "name", "B3": "id"}), "n.xlsx")
    headerless = xlsx({"A1": "A:1", "C1": 1, "A2": "A:2", "C2": 2})
    with pytest.raises(DataError, match="row 1: this row looks like data"):
        read.table(headerless, "t.xlsx")
    assert read.nodes(headerless, "n.xlsx", columns=["id", "name", "n"])["n"] == ["1", "2"]
