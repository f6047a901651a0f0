import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.data import arrays
from tests.data.test_tables import assert_is_the_table, read, text

TABLE = text().encode()
ARFF = """% A comment
@relation weather
@attribute 'mean heat' real
@attribute zone {1, 2, 10}
@attribute label {yes, no}
@data
1.5,1,yes
?,10,no
3,?,no
"""


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


PACKED = {
    "rows.csv.gz": gzip.compress(TABLE),
    "rows.csv.bz2": bz2.compress(TABLE),
    "ROWS.CSV.XZ": lzma.compress(TABLE),
    "rows.zip": zipped({"a/": "", "a/rows.csv": TABLE, "__MACOSX/a/._rows": "x", "README": "x"}),
    "rows.tar": tarred({"../rows.csv": TABLE}),
    "rows.tgz": gzip.compress(tarred({"./rows.csv": TABLE, "./._rows.csv": b"x"})),
    "rows.tar.xz": lzma.compress(tarred({"rows.csv": TABLE})),
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_table_is_read_without_writing_a_file(name):
    assert_is_the_table(read(PACKED[name], name))
    assert list(Path().iterdir()) == [Path(name)]


@pytest.mark.parametrize("name", PACKED)
def test_the_size_limit_holds_for_what_unpacks(name, monkeypatch):
    monkeypatch.setattr(arrays, "MAX_UNPACKED_BYTES", len(TABLE) - 1)
    with pytest.raises(harness.InputError, match=f"{name} unpacks to too much data"):
        read(PACKED[name], name)


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_table_that_is_cut_short_is_refused(name):
    with pytest.raises(harness.InputError, match=f"{name} cannot be unpacked"):
        read(PACKED[name][:100], name)


def test_an_archive_of_several_tables_names_them():
    with pytest.raises(harness.InputError, match=re.escape("2 files (train.csv, test.csv)")):
        read(zipped({"train.csv": TABLE, "test.csv": TABLE}), "rows.zip")


@pytest.mark.parametrize("name", ["rows.arff", "rows.zip"])
def test_arff_keeps_its_declared_types(name):
    examples = read(ARFF if name == "rows.arff" else zipped({"rows.arff": ARFF}), name)
    np.testing.assert_array_equal(examples.x["mean heat"], [1.5, np.nan, 3])
    assert examples.x["zone"].cat.add_categories("-").fillna("-").tolist() == ["1", "10", "-"]
    assert examples.y["label"].tolist() == ["yes", "no", "no"]


@pytest.mark.parametrize(
    "content",
    ["", text(), ARFF + "1,2\n", ARFF + "{0 1, 2 no}\n", ARFF.replace("real", "string")],
    ids=["empty", "csv", "short row", "sparse", "string"],
)
def test_arff_that_cannot_be_read_says_so(content):
    with pytest.raises(harness.InputError, match="cannot be read as ARFF"):
        read(content, "rows.arff")
