"""Starting or joining a Spark session, and saying what went wrong with one."""

import logging
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from kgmerge_assets.model.errors import DataError, UsageError
from kgmerge_assets.settings.project_settings import EngineSettings

_LOGGING = Path(__file__).with_name("log4j2.properties")
_DEFAULTS = {
    "spark.app.name": "kgmerge",
    # No table is ever saved there.
    "spark.sql.warehouse.dir": Path(tempfile.gettempdir(), "kgmerge-warehouse").as_uri(),
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.memory": "4g",
    "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={_LOGGING.as_uri()}",
}
_LOOPBACK = {"spark.driver.bindAddress": "127.0.0.1", "spark.driver.host": "127.0.0.1"}
_QUERY_DEFAULTS = {
    # Its cost doubles with each column that a wide row passes through a rename.
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.parquet.compression.codec": "zstd",
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000",
}
# The rules' SQL means something else without these, so `conf` cannot change them.
_REQUIRED = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.enforceReservedKeywords": "false",
    "spark.sql.caseSensitive": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.quotedRegexColumnNames": "false",
    "spark.sql.jsonGenerator.ignoreNullFields": "true",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
}


@contextmanager
def connected(settings: EngineSettings) -> Iterator[SparkSession]:
    """A session of this build's own. A Spark that this process already runs is joined, and left running."""
    # pyspark logs each failed query in full, beside raising it.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    # No DataFrame of pandas passes through Spark.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    given = {key: value.get_secret_value() for key, value in settings.conf.items()}
    with ExitStack() as stack:
        with reported(settings):
            if settings.remote:
                session = SparkSession.builder.remote(settings.remote.get_secret_value()).create()
                stack.callback(session.stop)
            elif running := _running():
                session = running.newSession()
            else:
                session = _started(settings.master or "local[*]", given)
                stack.callback(session.stop)
            for key, value in (_QUERY_DEFAULTS | given).items():
                if session.conf.isModifiable(key):
                    session.conf.set(key, value)
            for key, value in _REQUIRED.items():
                session.conf.set(key, value)
        yield session


def _running() -> SparkSession | None:
    with suppress(PySparkException):
        return SparkSession.active()
    return None


def _started(master: str, given: dict[str, str]) -> SparkSession:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise UsageError("Spark needs Java 17 or later, and there is none. Install it, or correct JAVA_HOME.")
    conf = dict(_DEFAULTS)
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        # Hadoop reads the usual credentials, but not the endpoint.
        conf |= {"spark.hadoop.fs.s3a.endpoint": endpoint, "spark.hadoop.fs.s3a.path.style.access": "true"}
    if master.startswith("local"):
        conf["spark.sql.shuffle.partitions"] = str(4 * (os.cpu_count() or 1))
    if master.startswith("local") or urlsplit(master).hostname in ("127.0.0.1", "localhost"):
        conf |= _LOOPBACK
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    # Executors need a Python that has kgmerge.
    os.environ.setdefault("PYSPARK_PYTHON", given.get("spark.pyspark.python", sys.executable))
    return SparkSession.builder.master(master).config(map=dict(conf | given)).getOrCreate()


@contextmanager
def reported(settings: EngineSettings) -> Iterator[None]:
    """Turn Spark's failures into messages without a stack trace or a secret."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        advice = "Check `engine`, the cluster, and that every worker has kgmerge and can reach `output`."
        if re.search(r"No FileSystem for scheme|Class \S+FileSystem not found", str(error)):
            advice = (
                "Spark lacks the connector for `output`, such as hadoop-aws for S3. Add it with `spark.jars.packages` "
                "under `engine.conf`, or set `work` to a folder that all workers share."
            )
        raise DataError(f"Spark failed: {cause_of(error, settings)}\n{advice}") from None


def cause_of(error: Exception, settings: EngineSettings) -> str:
    """The error's first line and its root cause."""
    text = str(error)
    for secret in settings.secrets:
        text = text.replace(secret, "***")
    lines = [line for line in text.splitlines() if line.strip()] or [type(error).__name__]
    causes = [line for line in lines[1:] if re.match(r"(: |Caused by: )?[\w.]*(Error|Exception)\b", line)]
    return " ".join(line[:600] for line in (lines[0], *causes[-1:]))
