import csv


def read(list):
    rows = csv.DictReader(list.read_text(encoding="utf-8").splitlines())
    return [{"fruit": row["fruit"], "kilos": float(row["kilos"])} for row in rows]
