import os
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from preflight.datasets.data_files import bad_values, ranges, write, write_table

from firstfault.preflight.datasets.checking import check_data
from firstfault.preflight.datasets.readers import arrow_ipc

both = pytest.mark.parametrize("name", ["a.parquet", "a.arrows"])
pytestmark = pytest.mark.usefixtures("tiny_buffers")


@pytest.mark.parametrize("name", ["a.parquet", "a.arrows", "a.jsonl"])
def test_structs_in_lists(tmp_path, name):
    turns = [[{"role": "user", "ids": [1, 2]}], None] * 4 + [[None, {"role": "bot", "ids": [3, 77]}]]
    table = pa.table({"user.age": [30] * 9, "turns": turns})
    report = check_data(write_table(tmp_path / name, table), limits=["turns.ids=50", "user.age=30"])
    assert bad_values(report) == {"turns.ids": (77, (8, 1, 1), 1), "user.age": (30, (0,), 9)}
    assert [(column.missing, column.max_length) for column in report.columns] == [(0, None), (5, 2)]


@both
@pytest.mark.parametrize(
    ("column", "leaf", "expected"),
    [
        (pa.array([5, None, 70, 5]).dictionary_encode(), "x", (70, (2,), 1)),
        (pa.array([[1, 2], [3, 4], [5, 70]], pa.list_(pa.int16(), 2)), "x", (70, (2, 1), 1)),
        (pa.array([Decimal(1), Decimal(2**70 + 1)], pa.decimal128(38, 0)), "x", (2**70 + 1, (1,), 1)),
        (pa.array([None, Decimal(2**53 + 1)], pa.decimal128(20, 0)), "x", (2**53 + 1, (1,), 1)),
        (pa.array([Decimal("1.00"), Decimal("70.00")]), "x", (70, (1,), 1)),
        (
            pa.array([[("a", 1)]] * 8 + [None, [("b", 2), ("c", 70)]], pa.map_(pa.string(), pa.int8())),
            "x.value",
            (70, (9, 1), 1),
        ),
        (pa.array([[(70, "a")]], pa.map_(pa.int8(), pa.string())), "x.key", (70, (0, 0), 1)),
        (
            pa.ExtensionArray.from_storage(
                pa.fixed_shape_tensor(pa.int8(), [2]), pa.array([[1, 70]], pa.list_(pa.int8(), 2))
            ),
            "x",
            (70, (0, 1), 1),
        ),
    ],
)
def test_other_types_that_hold_ids(tmp_path, name, column, leaf, expected):
    path = write_table(tmp_path / name, pa.table({"x": column}))
    assert bad_values(check_data(path, limits=[f"{leaf}=50"])) == {leaf: expected}


@both
def test_a_null_is_neither_nan_nor_zero(tmp_path, name):
    path = write_table(tmp_path / name, pa.table({"ids": [7, None, 9], "w": [None, 0.5, float("nan")]}))
    report = check_data(path, limits=["ids=10"])
    assert ranges(report) == {"ids": (7, 9), "w": (0.5, 0.5)}
    assert [(value.name, value.row, value.count) for value in report.findings[0].values] == [("w", 2, 1)]
    assert "1 value in column ids is missing: at row 1" in report.warnings[0].summary


def test_a_damaged_row_group_leaves_the_others_checked(tmp_path):
    table = pa.table({"ids": range(60)})
    pq.write_table(table, path := tmp_path / "a.parquet", row_group_size=20, use_dictionary=False)
    start = pq.read_metadata(path).row_group(1).column(0).data_page_offset
    data = path.read_bytes()
    report = check_data(write(path, data[:start] + b"\xff" * 20 + data[start + 20 :]), limits=["ids=59"])
    assert "rows 20 to 39 were not all checked" in report.findings[0].summary
    assert bad_values(report) == {"ids": (59, (59,), 1)}


def test_a_stream_cut_short(tmp_path):
    path = write_table(tmp_path / "a.arrows", pa.table({"ids": range(12)}))
    os.truncate(path, path.stat().st_size - 20)
    report = check_data(path)
    assert "nothing from row 6 on was checked" in report.findings[0].summary
    assert ranges(report) == {"ids": (0, 5)}


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("large", [100, 10_000], ids=["by its ids", "by the text beside them"])
def test_one_large_batch_is_not_copied(tmp_path, monkeypatch, new, large):
    monkeypatch.setattr(arrow_ipc, "_LARGE_BATCH", large)
    table = pa.table({"text": ["words" * 9] * 500, "ids": [*range(499), 7000]})
    with new(str(tmp_path / "a.arrow"), table.schema) as writer:
        writer.write_table(table)
    before, held = pa.total_allocated_bytes(), []
    report = check_data(
        tmp_path / "a.arrow", limits=["ids=500"], progress=lambda *_: held.append(pa.total_allocated_bytes() - before)
    )
    assert bad_values(report) == {"ids": (7000, (499,), 1)}
    assert max(held) < table["ids"].nbytes / 2
