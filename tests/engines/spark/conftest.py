"""One Spark for all these tests, tuned for tiny inputs. Builds join it."""

import os
import sys
from types import SimpleNamespace

import pytest

SMALL = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
}


@pytest.fixture(scope="session")
def spark():
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    session = SparkSession.builder.master("local[2]").config(map=SMALL).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def bucket(tmp_path):
    """A URL with the folder behind it, and an engine that counts as a cluster. Builds join this Spark all the same."""
    (folder := tmp_path / "bucket").mkdir()
    engine = {"kind": "spark", "master": "spark://127.0.0.1:7077"}
    return SimpleNamespace(url=f"file://{folder}", folder=folder, engine=engine)
