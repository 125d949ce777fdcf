"""Writes the files beside it with the libraries that users write theirs with."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import sparse

here = Path(__file__).parent
matrix = np.array([[1.5, 0, -2], [0, 0, 4]])

np.savez_compressed(here / "labelled.npz", X=matrix.astype("f4"), y=np.array(["café", "tea"]))
np.savez(here / "lone.npz", A=np.asfortranarray(matrix))
np.savez(here / "objects.npz", X=matrix, y=np.array(["a", None]))
for form in ["csr", "csc", "coo", "dia", "bsr"]:
    sparse.save_npz(here / f"{form}.npz", sparse.coo_array(matrix).asformat(form))

cars = {"price": [1.5, None, -2.25], "doors": [2, 4, 4], "body": ["van", None, "coupé"]}
frame = pd.DataFrame(cars, index=[7, 3, 9]).astype({"body": "category"})
frame.to_parquet(here / "pandas.parquet")
pd.DataFrame(cars).to_excel(here / "cars.xlsx", index=False)
pl.DataFrame(cars).write_parquet(here / "polars.parquet")
for codec in ["gzip", "lz4", "brotli"]:
    pq.write_table(pa.table(cars), here / f"{codec}.parquet", compression=codec, row_group_size=2)

types = {
    "flag": [True, False],
    "large": pa.array([4_000_000_000, 1], pa.uint32()),
    "half": np.array([0.5, -3], "f2"),
    "list": [[1, 2], []],
    "record": [{"a": 1, "b": 2}, {"a": 3, "b": 4}],
    "money": [decimal.Decimal("-12.34"), decimal.Decimal("0.07")],
    "day": [datetime.date(2020, 1, 1)] * 2,
    "digits": ["1.5", "2"],
}
pq.write_table(pa.table(types), here / "types.parquet", store_schema=False)
