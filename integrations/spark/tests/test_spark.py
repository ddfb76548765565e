"""A real Spark, with two executor processes. `.ci/run bulk` sets $KNCLI and $KN_MODELS, and runs this."""

import datetime
import decimal
import json
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from kn_spark import KnError, apply_model
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

KNCLI, MODELS = os.environ["KNCLI"], Path(os.environ["KN_MODELS"])
ROWS = 20_000


class SparkTest(unittest.TestCase):
    folder: Path
    spark: SparkSession

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        settings = {
            "spark.master": "local-cluster[2,1,1024]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.local.dir": str(cls.folder / "local"),
            "spark.sql.warehouse.dir": str(cls.folder / "warehouse"),
            "spark.driver.extraJavaOptions": quick,
            "spark.executor.extraJavaOptions": quick,
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
            "spark.cores.max": "2",
            "spark.task.maxFailures": "2",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
        }
        cls.spark = SparkSession.builder.config(map=settings).getOrCreate()
        work = Path(os.environ["SPARK_HOME"], "work", cls.spark.sparkContext.applicationId)
        cls.addClassCleanup(shutil.rmtree, work, ignore_errors=True)
        cls.addClassCleanup(cls.spark.stop)

    def locally(self, model, source, *flags):
        output = Path(tempfile.mkdtemp(dir=self.folder))
        subprocess.run([KNCLI, "bulk", MODELS / model, source, "-o", output, *flags], check=True)
        return pq.read_table(output)

    def test_an_executor_dies_in_mid_job(self):
        self.assertEqual(self.spark.sparkContext.defaultParallelism, 2)  # executors of one core each
        source, output = str(self.folder / "rows"), str(self.folder / "scores")
        x = F.array(F.col("id") / 7, F.sin("id"), F.lit(0.5))
        self.spark.range(ROWS, numPartitions=4).select("id", x.alias("x")).write.parquet(source)

        def kill_once(batches):
            # The executor is the parent of the daemon that has forked this worker.
            executor = int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1])
            assert b"CoarseGrainedExecutorBackend" in Path(f"/proc/{executor}/cmdline").read_bytes()
            task = TaskContext.get()
            for count, batch in enumerate(batches):
                if (task.partitionId(), task.attemptNumber(), count) == (1, 0, 3):
                    os.kill(executor, signal.SIGKILL)
                    os._exit(1)
                yield batch.append_column("attempt", pa.array([task.attemptNumber()] * batch.num_rows))

        scored = apply_model(self.spark.read.parquet(source), MODELS / "matrix.onnx", kncli=KNCLI)
        self.assertEqual(scored.columns, ["id", "x", "twice", "sum", "error"])
        schema = scored.withColumn("attempt", F.lit(0).cast("long")).schema
        scored.mapInArrow(kill_once, schema).write.parquet(output)

        got = pq.read_table(output).sort_by("id")
        self.assertEqual(got["id"].to_pylist(), list(range(ROWS)))
        self.assertIn(1, got["attempt"].to_pylist())
        self.assertEqual(got["error"].null_count, ROWS)
        want = self.locally("matrix.onnx", source).sort_by("id")
        self.assertEqual(got.select(want.column_names).to_pylist(), want.to_pylist())

    def test_bad_rows_get_an_error(self):
        frame = self.spark.sql("SELECT * FROM VALUES (1, 'a b'), (2, NULL), (3, 'c') AS t(id, body)").coalesce(1)
        rows = apply_model(frame, MODELS / "embedder", kncli=KNCLI, text="body", keep=["id"]).collect()
        self.assertEqual([(row.id, row.embedding is None) for row in rows], [(1, False), (2, True), (3, False)])
        self.assertIn('column "body": it is null', rows[1].error)
        alone = subprocess.run([KNCLI, "embed", MODELS / "embedder", "c"], capture_output=True, check=True).stdout
        for got, want in zip(rows[2].embedding, json.loads(alone)["embedding"], strict=True):
            self.assertAlmostEqual(got, want, places=5)

    def test_failures_have_kns_message(self):
        frame = self.spark.sql("SELECT array(1, 2, 3) AS x")
        with self.assertRaisesRegex(KnError, 'must have one column named "age"'):
            apply_model(frame, MODELS / "columns.onnx", kncli=KNCLI)

        # On the executors alone, the model's file is over a limit.
        strict = self.folder / "strict"
        strict.write_text(f'#!/bin/sh\nexec "{KNCLI}" --max-file-size=10 "$@"\n')
        scored = apply_model(frame, MODELS / "matrix.onnx", kncli=KNCLI, executor_kncli=strict)
        with self.assertRaisesRegex(Exception, "KnError: kncli: .*--max-file-size raises the limit"):
            scored.collect()

    def test_parquet_goes_both_ways(self):
        frame = self.spark.sql("""
            SELECT id, array(id, 1, 2) AS x, timestamp'9999-12-31 01:02:03.000004Z' AS at, date'1969-07-20' AS day,
                   CAST(-id / 4 AS decimal(5, 2)) AS small, CAST(-id AS decimal(30, 4)) AS large,
                   map('k', array(id, NULL)) AS pairs, IF(id = 1, NULL, named_struct('a', id, 'b', 'text')) AS record
            FROM range(0, 3, 1, 1)""")
        want = [
            {
                "id": i,
                "x": [i, 1, 2],
                "at": datetime.datetime(9999, 12, 31, 1, 2, 3, 4, datetime.UTC),
                "day": datetime.date(1969, 7, 20),
                "small": decimal.Decimal(-i) / 4,
                "large": decimal.Decimal(-i),
                "pairs": [("k", [i, None])],
                "record": None if i == 1 else {"a": i, "b": "text"},
                "twice": [2 * i, 2, 4],
                "sum": i + 3,
            }
            for i in range(3)
        ]
        for legacy, compression in ("false", "zstd"), ("true", "lz4_raw"):
            source, output = str(self.folder / compression), str(self.folder / (compression + "-out"))
            self.spark.conf.set("spark.sql.parquet.writeLegacyFormat", legacy)
            self.addCleanup(self.spark.conf.unset, "spark.sql.parquet.writeLegacyFormat")
            frame.write.parquet(source, compression=compression)
            subprocess.run([KNCLI, "bulk", MODELS / "matrix.onnx", source, "-o", output], check=True)
            self.assertEqual(pq.read_table(output).to_pylist(), want)
        self.assertEqual(self.spark.read.parquet(output).toArrow().to_pylist(), want)
