"""A mistake or an ambiguity is named, with its place."""

import gzip

import pandas as pd
import pytest

from tfgp.data import read
from tfgp.errors import InputError

MATRIX = "gene,a,b\nA,1,2\nB,3,4\n"
SHEET = "sample,time\na,0\nb,1\n"


@pytest.mark.parametrize(
    ("table", "sheet", "message"),
    [
        ("", None, "holds no table"),
        ("Title\n\ngene,time,value\nA,0,1.5\n\nA,1,high\n", None, "line 6, column 'value': 'high'"),
        ("gene,time,value\nA,0,1.5\nA,1,inf\n", None, "line 3.*not a finite number"),
        ("gene,time,value,sd\nA,0,1,0.1\nA,1,2,-0.2\n", None, "line 3, column 'sd'.*negative"),
        ("gene,time,value\nA,0,\nA,1,NA\n", None, "Every value is missing"),
        ("gene,time,level\nA,0,1\n", None, "no 'value' column"),
        ("gene,when,value\nA,0,1\n", None, "no 'time' column"),
        ("time,value\n0,1\n", None, "no 'gene' column"),
        ("gene,time,value\nA,early,1\n", None, "'early' is not a time"),
        ("gene,time,value\nA,30,1\nA,2h,1\n", None, "30 has no unit"),
        ("gene,time,value\nA,0,1\n,1,1\n", None, "line 3, column 'gene'.*empty"),
        ("gene,time,value\nA,0,1\nA,1,1\nA,2,1,5\n", None, "line 4"),
        ("gene,rep,time,value\nA,1,0,1\nA,1,0,2\n", None, "line 3.*A is repeated"),
        ("gene,time,value\nA,0,1\nA,0,2\nB,0,3\n", None, "A is repeated 2 times"),
        ("gene,line,time,value\nA,x,0,1\nA,y,0,2\nA,x,1,1\nA,y,1,2\n", None, "column 'line'.*tells apart"),
        ("gene,condition,time,value\nA,IR,0,1\nA,ir,1,2\n", None, "'IR' and 'ir'"),
        ("gene,condition,time,value\nA,IR,0,1\nA,IR.,1,2\n", None, "'IR' and 'IR.'"),
        ("gene,hours,days,value\nA,0,0,1\n", None, "hours, days could be the time"),
        ("gene,sample,time,value\nA,s,0,1\nB,s,1,2\n", None, "sample s has another time"),
        ('gene,0,1\nA,"1,234",12\n', None, "'1,234'.*thousands"),
        ("gene;0;1\nA;1.234;12\n", None, "1.234 may mark decimals or thousands"),
        pytest.param(
            "gene;0;1\n" + "".join(f"G{row};5;12\n" for row in range(100)) + "A;1.234;12\n",
            None,
            "1.234 may mark decimals or thousands",
            id="thousands far down",
        ),
        ("gene,time,value\nA,0,1,5\nA,1,2,25\n", None, "4 cells under 3 headers"),
        ("gene,time,value,sd\nA,0,1,5,0,1\nA,1,2,25,0,2\n", None, "6 cells under 4 headers"),
        ("gene,,2,4\nA,1,2,3\nB,4,5,6\n", None, "Column 2 of data.csv has numbers but no header"),
        (MATRIX, None, "'a' is not a time.*sample sheet"),
        (MATRIX + "A,5,6\n", SHEET, "line 4.*A is repeated.*sum_repeated"),
        (MATRIX, "sample,time\na,0\n", "missing from sheet.csv: b"),
        (MATRIX, SHEET + "c,2\n", "missing from data.csv: c"),
        (MATRIX, SHEET + "b,2\n", "b is listed twice"),
        (MATRIX, "sample,time\nx,0\ny,1\n", "No sample of data.csv"),
        (MATRIX, "sample,rep,time\na,1,0\nb,1,0\n", "samples a, b all have"),
        (MATRIX, "sample,time,size_factor\na,0,1\nb,1,0\n", "size factor of b"),
        ("gene,a,b,b\nA,1,2,3\n", SHEET, "names are repeated.*b"),
        ("sample,MDM2,BTG2\na,1,2\nb,3,4\n", SHEET, "Transpose"),
    ],
)
def test_mistakes_in_files(tmp_path, table, sheet, message):
    (tmp_path / "data.csv").write_text(table)
    (tmp_path / "sheet.csv").write_text(sheet or "")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "data.csv", sheet and tmp_path / "sheet.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.csv", None, "no file"),
        ("data.csv", MATRIX.encode("utf-16"), "not UTF-8"),
        ("data.csv.gz", gzip.compress(MATRIX.encode(), mtime=0)[:-10], "Check that it is whole"),
        ("data.xlsx", MATRIX.encode(), "Cannot read"),
        ("data.xls", b"", "Save it as CSV"),
    ],
    ids=["absent", "utf-16", "cut short", "no workbook", "old workbook"],
)
def test_unreadable_files(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": "count"}, "Did you mean 'counts'"),
        ({"values": "counts"}, "-1 of A.*negative"),
        ({"size_factors": [1]}, "1 size factors for 2 samples"),
        ({"size_factors": [1, 2]}, "apply to counts"),
        ({"keep": ["nobody"]}, "Unknown sample"),
    ],
)
def test_mistakes_in_options(options, message):
    with pytest.raises(InputError, match=message):
        read(pd.DataFrame({"gene": "A", "time": [0, 1], "value": [-1, 250.5]}), **options)
