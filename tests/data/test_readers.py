"""Readers of workbooks, ARFF, MATLAB files and gene expression matrices."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image
from scipy import io

from gafs.data import Reading, load
from gafs.exceptions import InvalidInputError
from tests.helpers import make_noise


def load_text(name, text, **options):
    Path(name).write_text(text, encoding="utf-8")
    return load(name, Reading(**options))


def test_csv_with_20000_columns_is_parsed():
    table = make_noise(12, 20_000).assign(site=["1_2", "?"] * 6, y=["a", "b"] * 6)
    dataset = load_text("wide.csv", table.to_csv(index=False), target="y")
    assert (dataset.X.iloc[:, :-1].to_numpy() == table.iloc[:, :-2].to_numpy()).all()
    assert dataset.X.site.astype(object).fillna("").tolist() == ["1_2", ""] * 6


SAMPLES = [f"p{number}" for number in range(30)]
GENES = make_noise(30, 5).set_axis(SAMPLES).T.rename_axis("gene")
LABELS = pd.DataFrame({"sample": SAMPLES, "class": np.where(GENES.loc["x3"] > 0, "ALL", "AML")})


def test_transposed_table_joins_labels_by_key_and_reports_unmatched_keys():
    label_table = pd.concat([LABELS[:0:-1], pd.DataFrame({"sample": ["p99"], "class": ["ALL"]})])
    label_table.to_csv("labels.csv", index=False)
    dataset = load_text("genes.csv", GENES.to_csv(), transpose=True, labels="labels.csv")
    assert dataset.names == list(GENES.index) and ((dataset.X.x3 > 0) == (dataset.y == "ALL")).all()
    assert "no label: 'p0'" in dataset.notes[0] and "no sample: 'p99'" in dataset.notes[1]


@pytest.mark.parametrize("labels", ["{lines}\n", "class\n{lines}\n", "{line}\n"])
def test_labels_without_keys_join_by_row_order(labels):
    classes = LABELS["class"].tolist()
    Path("y.txt").write_text(labels.format(lines="\n".join(classes), line=",".join(classes)))
    dataset = load_text(
        "x.data", GENES.T.to_csv(sep=" ", header=False, index=False), labels="y.txt"
    )
    assert dataset.y.tolist() == classes and dataset.X.shape == (30, 5)


@pytest.mark.parametrize(
    ("label_table", "message"),
    [
        (LABELS.assign(sample=LABELS["sample"] + "x"), "give both the same names"),
        (pd.concat([LABELS, LABELS[:1]]), "lists 'p0' twice"),
        (LABELS[["class"]][:20], "labels for 30 rows"),
    ],
)
def test_unmatchable_labels_are_rejected(label_table, message):
    label_table.to_csv("labels.csv", index=False)
    with pytest.raises(InvalidInputError, match=message):
        load_text("genes.csv", GENES.to_csv(), transpose=True, labels="labels.csv", target="class")


def test_typed_cells_are_not_reparsed():
    y = ["007", "7"] * 4
    table = pd.DataFrame({"a": 1.125 + np.arange(8), "b": ["0,5", "1,5"] * 4, "code": y, "y": y})
    table.to_excel("t.xlsx", index=False)
    table.to_parquet("t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        dataset = load(name, Reading(target="y"))
        assert (dataset.X.a[0], dataset.X.code.tolist(), dataset.y.tolist()) == (1.125, y, y)


def test_numerically_equal_labels_stay_distinct():
    dataset = load_text("t.csv", "x,y\n" + "1,1.1\n2,1.10\n" * 5, target="y")
    assert dataset.y[:2].tolist() == ["1.1", "1.10"]


def test_zero_padded_target_with_many_values_is_numeric():
    rows = "".join(f"{index % 7},{index % 20:02}\n" for index in range(200))
    assert load_text("t.csv", f"x,y\n{rows}3,1\n", target="y").y[[1, -1]].tolist() == [1, 1]


def test_overflowing_target_is_infinite():
    rows = "".join(f"0.{index % 7},{index}\n" for index in range(50))
    assert load_text("t.csv", f"x,y\n1,{'9' * 400}\n{rows}", target="y").y[:2].tolist() == [
        np.inf,
        0,
    ]


def test_only_constant_step_column_is_excluded_as_counter():
    rng = np.random.default_rng(0)
    table = make_noise(200, 1).assign(
        body_mass_index=rng.integers(16, 50, 200),
        price=np.cumsum(rng.integers(1, 900, 200)),
        t=np.arange(200) * 0.5,
        y=["a", "b"] * 100,
    )
    text = table.to_csv(index=False)
    assert load_text("t.csv", text, target="y").names == ["x0", "body_mass_index", "price"]


def test_shuffled_counter_is_detected_in_long_file():
    table = make_noise(12_000, 1).assign(n=np.random.default_rng(0).permutation(12_000), y=1)
    assert load_text("t.csv", table.to_csv(index=False), target="y").names == ["x0"]


def test_include_restores_column_without_forcing_selection(run_quick_search, patients):
    patients.to_csv("t.csv", index=False)
    result = run_quick_search("t.csv", "--target", "outcome", "--include", "patient_id")
    assert (result["n_features_in"], result["names"]) == (5, ["dose", "ward"])


ARFF = "@relation r\n@attribute a numeric\n@attribute c { x , 'p q' }\n@attribute y {n,m}\n@data\n"


@pytest.mark.parametrize(
    "rows",
    [
        "1,x,n\n2,'p q',m\n3,x,m\n",
        '1, x, n % a comment\n% another\n2,"p q",m\n3,x,m\n',
        "{0 1,2 n}\n{0 2,1 'p q',2 m}\n{0 3,2 m}\n",
        "1,x,n,{1}\n2,'p q',m,{2.5}\n3,x,m\n",
    ],
    ids=["late quotes", "comments", "sparse", "weights"],
)
def test_arff_syntax_variants_are_parsed(rows):
    dataset = load_text("t.arff", ARFF + rows)
    assert dataset.X.values.tolist() == [[1, "x"], [2, "p q"], [3, "x"]]
    assert dataset.y.tolist() == ["n", "m", "m"]
    assert (dataset.weights is None) or dataset.weights.tolist() == [1, 2.5, 1]
    assert (dataset.weights is None) != ("{2.5}" in rows)


def test_ambiguous_thousands_separator_requires_decimal():
    text = "rent;y\n" + "1.421;a\n300;b\n2.604;a\n950;b\n" * 3
    with pytest.raises(InvalidInputError, match="`decimal`"):
        load_text("t.csv", text, target="y")
    assert load_text("t.csv", text, target="y", decimal=",").X.rent[0] == 1421


def test_unescaped_quote_in_tsv_is_rejected():
    text = 'a\tb\ty\n1.5\t"big\ta\n2.5\tx\tb\n3.5\tx\ta\n4.5\tsmall 5"\tb\n5.5\tx\ta\n'
    with pytest.raises(InvalidInputError, match="row 2: a quote opens a cell that encloses"):
        load_text("t.tsv", text, target="y")
    assert load_text("t.tsv", text.replace('"big', "big"), target="y").X.shape == (5, 2)


def test_mixed_space_and_tab_delimiters_are_parsed():
    rows = [f'{row}.5   {row % 4}   7{row % 3}\t"make {row % 2}"' for row in range(12)]
    dataset = load_text("cars.data", "\n".join(rows), target="0")
    assert dataset.y[1] == 1.5 and dataset.X.values[1].tolist() == [1, 71, "make 1"]


def test_styled_empty_cell_does_not_extend_sheet():
    make_noise(10, 2).assign(y=["a", "b"] * 5).to_excel("t.xlsx", index=False)
    workbook = openpyxl.load_workbook("t.xlsx")
    workbook.active["XFD1000000"].font = openpyxl.styles.Font(bold=True)
    workbook.save("t.xlsx")
    assert load("t.xlsx", Reading(target="y")).X.shape == (10, 2)


def test_matlab_cell_array_labels_are_parsed():
    io.savemat("t.mat", {"X": np.eye(3), "Y": np.array([["ill"], ["well"], ["ill"]], dtype=object)})
    assert load("t.mat").y.tolist() == ["ill", "well", "ill"]


def test_parquet_list_column_expands_to_one_column_per_element():
    pd.DataFrame({"v": [[1.0, 2.0], [3.0, 4.0]], "y": ["a", "b"]}).to_parquet("t.parquet")
    assert load("t.parquet", Reading(target="y")).X.to_dict("list") == {
        "v.0": [1, 3],
        "v.1": [2, 4],
    }


def test_svmlight_preserves_column_indices_and_query_ids():
    dataset = load_text("t.svm", "1 qid:1 1:10 3:30\n0 qid:1 2:5 3:31\n0 qid:2 1:11\n")
    assert (dataset.names, dataset.groups.tolist()) == (["x1", "x2", "x3"], [1, 1, 2])


@pytest.mark.parametrize(("dtype", "step"), [("u2", 4), ("u2", 1_000), ("f4", 0.01)])
def test_high_bit_depth_images_share_one_scale(dtype, step):
    ramp = np.arange(64).reshape(8, 8) * step
    for label, levels in {"bright": ramp, "dim": ramp / 2}.items():
        Path("images", label).mkdir(parents=True)
        Image.fromarray(levels.astype(dtype)).save(f"images/{label}/ramp.tif")
    assert pytest.approx(np.array([ramp.ravel(), ramp.ravel() / 2])) == load("images").X
