import gzip
import zipfile
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from PIL import Image
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from gafs.data import Reading, load
from gafs.exceptions import InvalidInputError


def load_content(content, name="table.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(name, Reading(**{"target": "outcome"} | options))


def assert_datasets_equal(actual, expected):
    pd.testing.assert_frame_equal(actual.X, expected.X, check_dtype=False)
    assert actual.y.tolist() == expected.y.tolist()


CSV_WRITERS = {
    "semicolons and decimal commas": lambda t: t.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": lambda t: t.to_csv(index=False, decimal=","),
    "tabs": lambda t: t.to_csv(index=False, sep="\t"),
    "a byte-order mark": lambda t: "\ufeff" + t.to_csv(index=False),
    "Windows line endings": lambda t: t.to_csv(index=False, lineterminator="\r\n"),
    "blank rows": lambda t: t.to_csv(index=False, lineterminator="\n\n") + ",,,,,\n",
    "spaces": lambda t: t.to_csv(index=False).replace(",", " , "),
    "a title": lambda t: "Ward study, 2026\n\n" + t.to_csv(index=False),
    "a padded title": lambda t: "Ward study,,,,,\n,,,,,\n" + t.to_csv(index=False),
    "question marks": lambda t: t.to_csv(index=False, na_rep="?"),
    "NA": lambda t: t.to_csv(index=False, na_rep="NA"),
    "trailing commas": lambda t: t.to_csv(index=False).replace("\n", ",\n"),
    "an index": lambda t: t.to_csv(),
    "R's row names": lambda t: t.to_csv(index_label=False),
    "another case": lambda t: t.rename(columns={"outcome": "OUTCOME"}).to_csv(index=False),
    "a totals row": lambda t: t.to_csv(index=False) + "Total,1,2,,,3\n",
}


@pytest.mark.parametrize("dialect", CSV_WRITERS)
def test_csv_dialect_matches_standard_csv(patients, dialect):
    assert_datasets_equal(
        load_content(CSV_WRITERS[dialect](patients)), load_content(patients.to_csv(index=False))
    )


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zst", "t.zip", "t.xlsx", "t.parquet"]
)
def test_other_formats_match_csv(patients, name):
    save = {"xlsx": patients.to_excel, "parquet": patients.to_parquet}.get(
        name[2:], patients.to_csv
    )
    if name.endswith(".zst"):  # pandas needs the zstandard package to write .zst
        Path(name).write_bytes(zstd.compress(patients.to_csv(index=False).encode()))
    else:
        save(name, index=False)
    assert_datasets_equal(
        load(name, Reading(target="outcome")), load_content(patients.to_csv(index=False))
    )


def test_standard_csv_yields_features_categories_and_notes(patients):
    dataset = load_content(patients.to_csv(index=False) + "1,2,3,east,day,\n")
    assert dataset.names == ["dose", "weight", "ward", "shift"] and dataset.feature_indices == [
        1,
        2,
        3,
        4,
    ]
    assert dataset.X.ward.cat.categories.tolist() == ["None", "east", "west"]
    assert np.allclose(dataset.X.weight, patients.weight, equal_nan=True)
    assert dataset.notes == [
        "Left out 1 row(s) with no target.",
        "Left out: 'patient_id' (an id). `include` puts one back.",
    ]


def test_headerless_file_retains_first_row(patients):
    dataset = load_content(patients.to_csv(index=False, header=False), target="5")
    assert dataset.names == ["1", "2", "3", "4"] and dataset.y.tolist() == patients.outcome.tolist()


def test_counter_and_date_columns_are_excluded_unless_kept(patients):
    days = pd.date_range("2020-01-01", periods=len(patients))
    content = patients.assign(n=range(len(patients)), day=days).to_csv(index=False)
    assert {"n", "day"}.isdisjoint(load_content(content).names)
    assert load_content(content, keep=["n", "day"], drop=["ward", "2"]).names == [
        "dose",
        "shift",
        "n",
        "day",
    ]


def test_semicolon_inside_cells_is_not_the_delimiter():
    assert load_content("tags,outcome\n" + "a;b,p\nc;d,q\n" * 9).X.tags.tolist()[:2] == [
        "a;b",
        "c;d",
    ]


def test_formatted_numbers_are_parsed():
    dataset = load_content('price,outcome\n"$1,200.50",a\n(3),b\n−4,a\n7-,a\n')
    assert dataset.X.price.tolist() == [1200.5, -3, -4, -7]
    assert load_content("rate,outcome\n50%,a\n0,b\n2.5 %,a\n").X.rate.tolist() == [0.5, 0, 0.025]
    assert load_content('a,b,outcome\n"0,5",4.150,p\n"1,25",2.000,q\n').X.b.tolist() == [4150, 2000]


def test_arff_target_defaults_to_last_attribute():
    content = "% note\n@relation r\n@attribute 'a b' numeric\n@attribute k {1,2}\n"
    dataset = load_content(
        content + "@attribute c {'x y',z}\n@data\n1,1,'x y'\n?,?,z\n", "t.arff", target=None
    )
    assert (dataset.y.tolist(), dataset.categorical, dataset.X.isna().sum().sum()) == (
        ["x y", "z"],
        ["k"],
        2,
    )


def test_mat_and_svmlight_include_the_target():
    X, y = np.eye(4), np.array([1, 2, 1, 2])
    io.savemat("t.mat", {"X": X, "Y": y[:, None]})
    dump_svmlight_file(X, y, "t.svm", zero_based=False)
    dump_svmlight_file(X[:2], y[:2], "test.svm", zero_based=False)
    assert (load("t.mat").X == X).all() and load("t.mat").y.tolist() == y.tolist()
    dataset = load("t.svm", test="test.svm")
    assert sparse.issparse(dataset.X) and (dataset.X == X).all() and (X[:2] == dataset.test.X).all()


def test_test_set_is_matched_by_column_name_and_label_value(patients):
    table = patients.assign(outcome=(patients.outcome == "ill").astype(int))
    table.to_csv("train.csv", index=False)
    table.iloc[:50, ::-1].astype({"outcome": float}).to_csv("test.csv", index=False, sep=";")
    dataset = load("train.csv", Reading(target="outcome"), test="test.csv")
    pd.testing.assert_frame_equal(dataset.test.X, dataset.X[:50])
    assert dataset.test.y.tolist() == dataset.y[:50].tolist()
    table.drop(columns="dose").to_csv("test.csv", index=False)
    with pytest.raises(InvalidInputError, match="missing: 'dose'"):
        load("train.csv", Reading(target="outcome"), test="test.csv")


def test_test_set_with_overlapping_groups_is_rejected(patients):
    patients.to_csv("both.csv", index=False)
    with pytest.raises(InvalidInputError, match="in the training rows too"):
        load("both.csv", Reading(target="outcome", groups="ward"), test="both.csv")


ROWS = "".join(f"{i % 7}.5,{i % 3},{'ab'[i % 2]}\n" for i in range(30))
CSV_TEXT = "x,z,outcome\n" + ROWS


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CSV_TEXT, {"target": None}, "`target`.*'x', 'z', 'outcome'"),
        (CSV_TEXT, {"target": "outcom"}, "did you mean 'outcome'"),
        (CSV_TEXT + "\n1.5,oops,a\n", {}, "row 33, column 'z': 'oops'"),
        (CSV_TEXT + "1,2,a,4\n", {}, "row 32 has 4 cells"),
        (CSV_TEXT + "1,a\n", {}, "row 32 has 2 cells"),
        (CSV_TEXT + '1,2,"a\n', {}, "quote"),
        ("x,x,outcome\n" + ROWS, {}, "two columns are named 'x'"),
        ("1.5,oops,a\n" + ROWS, {"target": "2"}, "`header=True` or `header=False`"),
        ("x;outcome\n1,234;a\n2,500;b\n", {}, "`decimal`"),
        ("t,x,outcome\n01/02/2024,1,a\n02/01/2024,2,b\n", {"time": "t"}, "day first"),
        ((CSV_TEXT + "1,2,é\n").encode("cp1252"), {}, "`encoding="),
        (CSV_TEXT.encode("utf-16"), {}, "`encoding="),
        (CSV_TEXT, {"keep": ["x"], "drop": ["x"]}, "two roles"),
        (CSV_TEXT.replace("a\n", "yes\n") + "1,2,Yes\n", {}, "row 32.*'Yes' looks like 'yes'"),
        ("", {}, "empty"),
        ("x,outcome\n", {}, "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_invalid_file_error_names_the_cause(content, options, message):
    with pytest.raises(InvalidInputError, match=message):
        load_content(content, **options)


def test_options_resolve_ambiguous_files():
    assert load_content("x;outcome\n1,234;a\n2,500;b\n", decimal=",").X.x.tolist() == [1.234, 2.5]
    assert load_content(CSV_TEXT.encode("utf-16"), encoding="utf-16").X.shape == (30, 2)
    assert load_content(CSV_TEXT + "1.5,oops,a\n", categorical=["z"]).categorical == ["z"]


def test_workbook_with_two_tables_requires_sheet(patients):
    with pd.ExcelWriter("workbook.xlsx") as workbook:
        patients[:30].to_excel(workbook, sheet_name="old", index=False)
        patients[:40].to_excel(workbook, sheet_name="new", index=False, startrow=2, startcol=1)
    with pytest.raises(InvalidInputError, match="`sheet`"):
        load("workbook.xlsx", Reading(target="outcome"))
    assert len(load("workbook.xlsx", Reading(target="outcome", sheet="new")).y) == 40


def test_decompression_bomb_is_rejected():
    with pytest.raises(InvalidInputError, match="limit"):
        load_content(gzip.compress(b"1,2,a\n" * 1_000_000) * 400, "bomb.csv.gz", target="2")
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", bytes(2**28 + 1))
    with pytest.raises(InvalidInputError, match="limit"):
        load("bomb.npz")


def test_pickled_data_is_rejected(patients):
    np.savez("objects.npz", X=np.array([[{}]]), y=[0])
    patients.to_pickle("table.pkl")
    for name in ("objects.npz", "table.pkl"):
        with pytest.raises(InvalidInputError, match="pickle"):
            load(name, Reading())


FILE_WRITERS = {
    "t.csv.gz": lambda table, name: table.to_csv(name),
    "t.zip": lambda table, name: table.to_csv(name),
    "t.xlsx": lambda table, name: table.to_excel(name),
    "t.parquet": lambda table, name: table.to_parquet(name),
    "t.npz": lambda table, name: np.savez(name, X=table, y=table.y),
    "t.mat": lambda table, name: io.savemat(name, {"X": table.to_numpy(), "y": table.y}),
    "t.sav": pyreadstat.write_sav,
    "t.dta": pyreadstat.write_dta,
    "t.png": lambda table, name: Image.fromarray(table.to_numpy(np.uint8)).save(name),
    "t.ppm": lambda table, name: Image.fromarray(table.to_numpy(np.uint8)).save(name),
}


@pytest.mark.parametrize("fraction", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("name", FILE_WRITERS)
def test_truncated_file_is_rejected(name, fraction):
    values = np.random.default_rng(0).integers(0, 256, (100, 3)).astype(float)
    FILE_WRITERS[name](pd.DataFrame(values, columns=["a", "b", "y"]), name)
    content = Path(name).read_bytes()
    with pytest.raises(InvalidInputError, match=f"^{name}: "):
        load_content(content[: int(fraction * len(content))], name, target="y")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.svm", b"1 1:2 2:x\n", "svmlight"),
        ("t.mat", b"text" * 100, "mat file"),
        ("t.arff", b"@relation r\n@attribute a numeric\n@data\n1,{1e}\n", "ARFF"),
        ("t.arff", b"@relation r\n@attribute \xe9 numeric\n@data\n1\n", "`encoding="),
        ("t-idx3-ubyte", b"\0\0\x08\x03\0\0", "truncated"),
        ("t-idx1-ubyte", b"\0\0\x08\x01\0\0\0\x09\0", "truncated"),
    ],
)
def test_corrupt_file_is_rejected(name, content, message):
    with pytest.raises(InvalidInputError, match=f"^{name}: .*{message}"):
        load_content(content, name, target=None)


def test_internal_value_error_is_not_reported_as_invalid_input():
    def raise_value_error(*args):
        raise ValueError("internal")

    Path("t.csv").write_text(CSV_TEXT)
    with pytest.raises(ValueError, match=r"^internal$"):
        load("t.csv", Reading(target="outcome"), detect=raise_value_error)
