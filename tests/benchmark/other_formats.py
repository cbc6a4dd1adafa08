"""An edge file again in each format that has a reader of its own."""

import gzip
import zipfile

import duckdb
from openpyxl import Workbook

MOST_WORKBOOK_ROWS = 50_000


def converted(tsv, folder):
    """The files by format. The workbook has only the first rows."""
    folder.mkdir(exist_ok=True)
    files = {
        form: folder / f"edges.{form}"
        for form in ("tsv.gz", "zip", "csv", "json", "jsonl", "parquet", "duckdb", "xlsx")
    }
    files["tsv.gz"].write_bytes(gzip.compress(tsv.read_bytes(), 1))
    with zipfile.ZipFile(files["zip"], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(tsv, "edges.tsv")
    with duckdb.connect(str(files["duckdb"])) as db:
        db.execute("create table edges as from read_csv(?, delim = '\t', all_varchar = true)", [str(tsv)])
        for form in ("csv", "jsonl", "parquet"):
            db.execute(f"copy edges to ? (format {form})", [str(files[form])])
        db.execute("copy edges to ? (format json, array true)", [str(files["json"])])
        rows = db.table("edges").limit(MOST_WORKBOOK_ROWS)
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in (rows.columns, *rows.fetchall()):
            sheet.append(row)
        book.save(files["xlsx"])
    return {"tsv": tsv} | files
