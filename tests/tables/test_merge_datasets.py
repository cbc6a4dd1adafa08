"""The rules of table merges, through the function on DataFrames."""

import re
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgmerge_assets import merge_datasets
from kgmerge_assets.model.errors import DataError, KgmergeError
from kgmerge_assets.settings.table_settings import Aggregate


def frame(**columns):
    return pd.DataFrame(columns)


def rows(result):
    return [tuple(None if pd.isna(each) else each for each in row) for row in result.itertuples(index=False)]


LEFT = frame(k=["a", "b", None, "a"], n=[1, 2, 3, 4])
RIGHT = frame(k=["z", "a", None, "a", "z"], m=[10, 20, 30, 41, 50], t=["p", None, "r", "s", "u"])
BOTH = {"l": LEFT, "r": RIGHT}


def test_the_documented_example_holds():
    [code] = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/tables.md").read_text(), re.S)
    exec(code, scope := {})
    assert scope["result"].length.dtype == "int64"


KEYS = st.lists(st.sampled_from(["a", "b", "c", None]), max_size=6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=60)
@given(KEYS, KEYS, st.sampled_from(["inner", "left", "right", "outer"]), st.sampled_from(["keep_all", "first"]))
def test_a_join_gives_the_rows_of_nested_loops_in_order(left, right, how, handling):
    pairs = []
    for i, key in enumerate(left):
        found = [j for j, other in enumerate(right) if key and key == other][: 1 if handling == "first" else None]
        pairs += [(key, i, j) for j in found or ([None] if how in ("left", "outer") else [])]
    if how in ("right", "outer"):
        pairs += [(key, None, j) for j, key in enumerate(right) if not key or key not in left]
    if how == "right":
        pairs.sort(key=lambda pair: pair[2])
    frames = {"l": frame(k=left, i=range(len(left))), "r": frame(k=right, j=range(len(right)))}
    assert rows(merge_datasets(frames, join_on="k", join_how=how, handle_one_to_many=handling)) == pairs


@pytest.mark.parametrize("function", get_args(Aggregate))
@pytest.mark.parametrize("numbers", [[3, 9, 9, -1], [1e9 + 0.5, None, 1e9 + 2, 1e9 + 7], ["10", "9", None, "1e1"]])
def test_aggregates_agree_with_pandas(function, numbers):
    frames = {"l": frame(k=["a"]), "r": frame(k="a", v=numbers)}
    result = merge_datasets(frames, join_on="k", handle_one_to_many="aggregate", aggregate_func=function)
    expected = pd.to_numeric(frames["r"].v).groupby(frames["r"].k).agg(function)["a"]
    assert float(result.v[0]) == pytest.approx(expected)


def test_aggregate_touches_only_the_right_sides_matches():
    result = merge_datasets(BOTH, join_on="k", handle_one_to_many="aggregate", aggregate_func="sum")
    assert rows(result) == [
        ("a", 1, 61, "s"),
        ("b", 2, None, None),
        (None, 3, None, None),
        ("a", 4, 61, "s"),
        ("z", None, 10, "p"),
        (None, None, 30, "r"),
        ("z", None, 50, "u"),
    ]
    step = {"matched_keys": 1, "unmatched_left_keys": 1, "unmatched_right_keys": 1, "fan_out": 2, "repeated_keys": 1}
    assert result.attrs["merge"]["joins"] == ({"table": "r", **step},)


def test_a_sum_does_not_wrap_round_in_a_small_dtype():
    frames = {"l": frame(k=[1]), "r": frame(k=[1, 1], v=pd.array([100, 100], "int8"))}
    assert rows(merge_datasets(frames, join_on="k", handle_one_to_many="aggregate", aggregate_func="sum")) == [(1, 200)]


@pytest.mark.parametrize(("keep", "kept"), [("first", [1, 2, 3, 5]), ("last", [2, 3, 4, 5]), ("all", [1, 2, 3, 4, 5])])
def test_deduplication_keeps_every_null(keep, kept):
    result = merge_datasets({"l": LEFT, "m": frame(k=[None], n=[5])}, deduplication_column="k", keep=keep)
    assert (result.n.tolist(), result.attrs["merge"]["duplicates_removed"]) == (kept, 5 - len(kept))


def test_dtypes_and_values_are_kept():
    typed = frame(
        i=[2**62 + 1, 2],
        u=pd.array([2**64 - 1, 1], "uint64"),
        f=pd.array([0.1, float("inf")], "float32"),
        b=[True, False],
        s=["", "007"],
        c=pd.Categorical(["x", "y"]),
        d=pd.to_datetime(["2020-01-01 00:00:00.000000001", "2020-01-01 00:00:00.000000002"], utc=True),
        o=[[1, None], {"a": None}],
        m=[1, "1"],
    )
    pd.testing.assert_frame_equal(merge_datasets({"t": typed}), typed)
    gapped = merge_datasets({"t": typed, "other": frame(z=[1])})
    nullable = typed.astype({"i": "Int64", "u": "UInt64", "b": "boolean"})
    pd.testing.assert_frame_equal(gapped.iloc[:2, :-1], nullable)


def test_keys_match_as_text():
    frames = {"l": frame(k=[1, 2]), "m": frame(k=[1.0, None], x=[1, 2]), "r": frame(k=["1", "02"], y=[3, 4])}
    assert rows(merge_datasets(frames, join_on="k", join_how="inner")) == [("1", 1, 3)]


def test_clashing_columns_get_suffixes():
    one = frame(k=["a"], v=[1])
    assert list(merge_datasets({"a": one, "b": one}, join_on="k")) == ["k", "v_x", "v_y"]
    assert list(merge_datasets({"a": one, "b": one, "c": one}, join_on="k")) == ["k", "v", "v_b", "v_c"]
    assert list(merge_datasets({"a": one.assign(v_x=1), "b": one}, join_on="k")) == ["k", "v_x_2", "v_x", "v_y"]


def test_later_tables_join_keys_that_the_first_lacks():
    frames = {"a": frame(x=["1"]), "b": frame(y=["1", "2"]), "c": frame(z=["2"])}
    result = merge_datasets(frames, join_columns={"a": "x", "b": "y", "c": "z"}, add_provenance=True)
    assert rows(result) == [("1", "1", None, "a|b"), (None, "2", "2", "b|c")]


def test_provenance_does_not_overwrite_a_source_column():
    frames = {"it's": frame(a=[1]), "b": frame(source=["x"])}
    assert merge_datasets(frames, add_provenance=True)["_merge_source"].tolist() == ["it's", "b"]
    assert merge_datasets(BOTH, add_provenance=True, provenance_value="v").source.unique().tolist() == ["v"]


def test_two_table_spellings_are_accepted():
    old = {"input_key": "l", "dataset2_key": "r", "join_column1": "k", "join_column2": "k", "join_type": "inner"}
    expected = merge_datasets(BOTH, join_on="k", join_how="inner")
    pd.testing.assert_frame_equal(merge_datasets(BOTH, output_key="x", **old), expected)


@pytest.mark.parametrize("empty", [RIGHT.iloc[:0], pd.DataFrame()])
def test_an_empty_table_warns_and_joins_as_empty(empty):
    with pytest.warns(UserWarning, match="'r' has no rows"):
        assert merge_datasets({"l": LEFT, "r": empty}, join_on="k", join_how="inner").empty


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"dataset_keys": ["l", "x"]}, "no table 'x'"),
        ({"join_on": "n"}, "'r' has no column 'n'"),
        ({"deduplication_column": "K"}, "Did you mean 'k'"),
        ({"merge_strategy": "join"}, "no key column for 'l'"),
        ({"join_columns": {"l": "k"}}, "no key column for 'r'"),
        ({"join_onn": "k"}, "Did you mean 'join_on'"),
        ({"join_on": "k", "join_how": "left", "join_type": "inner"}, "mean the same"),
    ],
)
def test_mistakes_are_errors(parameters, message):
    with pytest.raises(KgmergeError, match=message):
        merge_datasets(BOTH, **parameters)


def test_a_runaway_join_is_refused_before_it_starts():
    same = frame(k=["x"] * 40_000)
    with pytest.raises(DataError, match="1,600,000,000 rows"):
        merge_datasets({"l": same, "r": same}, join_on="k")
