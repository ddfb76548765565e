"""kncli bulk against pyarrow and pandas. `.ci/run bulk` sets $KNCLI and $KN_MODELS, and runs this."""

import datetime
import decimal
import io
import itertools
import json
import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

KNCLI, MODELS = os.environ["KNCLI"], Path(os.environ["KN_MODELS"])


def every_type(rows):
    """A table with nulls at every level. The column x feeds the model."""
    draw = random.Random(1)

    def maybe(value):
        return None if draw.random() < 0.2 else value

    def some(make):
        return maybe([make() for _ in range(draw.randrange(4))])

    def number():
        return maybe(draw.randrange(-100, 100))

    def word():
        return maybe(draw.choice(["", "Oslo", "Zürich", "東京", "a" * 50]))

    def moment():
        return maybe(
            datetime.datetime(1960, 1, 1, tzinfo=datetime.UTC)
            + datetime.timedelta(milliseconds=draw.randrange(1 << 42))
        )

    record = pa.struct([("z", pa.int64()), ("a", pa.list_(pa.string()))])
    makers = [
        *[(kind, number) for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64())],
        *[(pa.type_for_alias(f"uint{n}"), lambda n=n: maybe(draw.getrandbits(n))) for n in (8, 16, 32, 64)],
        *[
            (kind, word)
            for kind in (pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string()), pa.binary())
        ],
        *[(pa.timestamp(unit, zone), moment) for unit, zone in [("ms", None), ("us", "UTC"), ("ns", None)]],
        *[(pa.decimal128(n, 2), lambda: maybe(decimal.Decimal(draw.randrange(-999, 999)) / 4)) for n in (5, 12, 30)],
        *[
            (kind, lambda: maybe(datetime.time(1, 2, draw.randrange(60))))
            for kind in (pa.time32("ms"), pa.time64("us"))
        ],
        (pa.float16(), lambda: maybe(draw.randrange(100) / 4)),
        (pa.bool_(), lambda: maybe(draw.random() < 0.5)),
        (pa.date32(), lambda: maybe(datetime.date(1969, 7, draw.randrange(1, 30)))),
        (pa.binary(3), lambda: maybe(draw.randbytes(3))),
        (pa.null(), lambda: None),
        (pa.list_(pa.bool_()), lambda: some(lambda: maybe(draw.random() < 0.5))),
        (pa.list_(pa.list_(pa.int32())), lambda: some(lambda: some(number))),
        (pa.large_list(pa.string()), lambda: some(word)),
        (record, lambda: maybe({"z": number(), "a": some(word)})),
        (pa.list_(record), lambda: some(lambda: maybe({"z": number(), "a": some(word)}))),
        (pa.list_(pa.struct([("one", pa.int64())])), lambda: some(lambda: maybe({"one": number()}))),
        (pa.map_(pa.string(), pa.list_(pa.int64())), lambda: some(lambda: (str(draw.random()), some(number)))),
    ]
    columns = {f"c{i}": pa.array([make() for _ in range(rows)], kind) for i, (kind, make) in enumerate(makers)}
    return pa.table({**columns, "x": [[i, 1.0, 0.5] for i in range(rows)]})


class PeersTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def bulk(self, model, source, *flags):
        output = Path(tempfile.mkdtemp(dir=self.folder))
        done = subprocess.run(
            [KNCLI, "bulk", MODELS / model, source, "-o", output, *flags], capture_output=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return output

    def through_parquet(self, model, table, *flags, **how):
        pq.write_table(table, self.folder / "in.parquet", **how)
        return pq.read_table(self.bulk(model, self.folder / "in.parquet", *flags))

    def through_stream(self, model, table, *flags, **how):
        sent = io.BytesIO()
        with pa.ipc.new_stream(sent, table.schema, options=pa.ipc.IpcWriteOptions(**how)) as stream:
            stream.write_table(table, max_chunksize=2500)
        done = subprocess.run(
            [KNCLI, "bulk", MODELS / model, "-", "-o", "-", *flags],
            input=sent.getvalue(),
            capture_output=True,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return pa.ipc.open_stream(done.stdout).read_all()

    def assert_columns(self, got, want):
        got.validate(full=True)
        self.assertEqual(got.column_names[: want.num_columns], want.column_names)
        for name in want.column_names:
            self.assertTrue(got[name].to_pylist() == want[name].to_pylist(), f"{name}: {want[name].type}")

    def test_every_type_comes_through(self):
        table = every_type(2600)
        want = table.append_column("twice", pa.array([[2 * i, 2, 1] for i in range(len(table))]))
        compressions = ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
        for compression, pages, dictionary in zip(
            compressions, itertools.cycle(["1.0", "2.0"]), itertools.cycle([True, True, False])
        ):
            with self.subTest(compression):
                got = self.through_parquet(
                    "matrix.onnx",
                    table,
                    compression=compression,
                    data_page_version=pages,
                    use_dictionary=dictionary,
                    row_group_size=700,
                    data_page_size=300,
                    write_batch_size=50,
                    dictionary_pagesize_limit=500,
                    store_decimal_as_integer=dictionary,
                    use_compliant_nested_type=dictionary,
                )
                self.assert_columns(got, want)
        for codec in None, "lz4", "zstd":
            got = self.through_stream("matrix.onnx", table, compression=codec)
            self.assert_columns(got, want)
            self.assertEqual(got.schema.types[: table.num_columns], table.schema.types)

    def test_every_type_comes_through_among_bad_rows(self):
        table = every_type(300)
        table = table.set_column(
            table.num_columns - 1, "x", pa.array([[i] * (2 if i % 7 == 0 else 3) for i in range(300)])
        )
        rejects = self.folder / "bad.parquet"
        got = self.through_parquet("matrix.onnx", table, "--rejects", rejects, "--part-rows", "100")
        self.assert_columns(got, table.take([i for i in range(300) if i % 7]))
        bad = pq.read_table(rejects)
        self.assertEqual(bad["row"].to_pylist(), list(range(1, 301, 7)))
        self.assertEqual([json.loads(row)["x"] for row in bad["data"].to_pylist()], [[i, i] for i in range(0, 300, 7)])

    def test_each_kind_of_list_feeds_an_input(self):
        rows = [[1, 2, 3], [4, None, 6], [7, 8, 9]]
        kinds = [pa.list_, pa.large_list, lambda item: pa.list_(item, 3), pa.list_view, pa.large_list_view]
        items = [pa.float32(), pa.float64(), pa.float16(), pa.int64(), pa.uint8(), pa.decimal128(9, 1)]
        for kind, item in zip(kinds * 2, itertools.cycle(items)):
            with self.subTest(str(kind(item))):
                table = pa.table({"x": pa.array(rows, kind(item))})
                got = self.through_stream("matrix.onnx", table)
                self.assertEqual(got["sum"].to_pylist(), [6, None, 24])
                self.assertEqual([error is None for error in got["error"].to_pylist()], [True, False, True])
                got = self.through_parquet("matrix.onnx", table, "--rejects", self.folder / "bad.jsonl")
                self.assertEqual(got["sum"].to_pylist(), [6, 24])
        table = pa.table({"x": [[[1, 2], [3, 4]], [[5], [6], [7]], [[1, 2], [3]], None]})
        self.assertEqual(self.through_stream("nested.onnx", table)["sums"].to_pylist(), [[3, 7], [5, 6, 7], None, None])

    def test_what_pandas_writes(self):
        frame = pd.DataFrame(
            {
                "city": pd.Categorical(["Oslo", "Bergen, Vestland", "Oslo"]),
                "seats": pd.array([0, 1, 2], "Int64"),
                "age": [30.5, None, 1e-3],
                "zip": ["0150", "5003", "0010"],
            },
            index=[7, 3, 5],
        )
        frame.to_parquet(self.folder / "a.parquet")
        frame.to_csv(self.folder / "a.csv")
        frame.to_csv(self.folder / "b.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
        frame.to_csv(self.folder / "c.tsv", sep="\t", encoding="utf-16", index=False)
        frame.to_json(self.folder / "a.jsonl", orient="records", lines=True)
        readers = {
            "parquet": pd.read_parquet,
            "csv": lambda path: pd.read_csv(path, dtype={"zip": str}),
            "jsonl": lambda path: pd.read_json(path, lines=True, dtype={"zip": str}),
        }
        for name, (form, read) in itertools.product(
            ["a.parquet", "a.csv", "b.csv", "c.tsv", "a.jsonl"], readers.items()
        ):
            with self.subTest(f"{name} to {form}"):
                (part,) = self.bulk("columns.onnx", self.folder / name, "--format", form).glob("part-*")
                got = read(part)
                pd.testing.assert_frame_equal(
                    got[frame.columns], frame.astype({"city": str, "seats": int}).reset_index(drop=True)
                )
                self.assertEqual([round(score, 3) for score in got["score"]], [1040.5, 60, 1030.001])
        self.assertEqual(self.through_stream("columns.onnx", pa.table(frame))["score"].to_pylist()[:2], [1040.5, 60])

    def test_no_rows(self):
        table = every_type(1).slice(0, 0)
        for got in self.through_parquet("matrix.onnx", table), self.through_stream("matrix.onnx", table):
            self.assertEqual((len(got), got.schema.field("sum").type), (0, pa.float32()))
