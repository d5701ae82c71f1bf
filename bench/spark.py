"""usage: spark.py TASKS EXECUTORS. Runs `true` in each task of a PySpark job on YARN.

Spark's jars and Python package are taken from where they are, as on EMR, so nothing is uploaded.
"""

import os
import subprocess
import sys
from pathlib import Path

import pyspark

tasks, executors = map(int, sys.argv[1:])
home = Path(pyspark.__file__).parent
os.environ["PYSPARK_PYTHON"] = sys.executable
os.environ["PYSPARK_ARCHIVES_PATH"] = ",".join(f"local:{each}" for each in (home / "python/lib").glob("*.zip"))
settings = {
    "spark.master": "yarn",
    "spark.app.name": "bench",
    "spark.yarn.jars": f"local:{home}/jars/*",
    "spark.executor.instances": str(executors),
    "spark.executor.cores": "1",
    "spark.executor.memory": "512m",
    # A JVM needs this much to stay within YARN's limit on virtual memory.
    "spark.executor.memoryOverhead": "2g",
    "spark.yarn.am.memoryOverhead": "2g",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}
with pyspark.SparkContext(conf=pyspark.SparkConf().setAll(list(settings.items()))) as context:
    codes = context.parallelize(range(tasks), tasks).map(lambda _: subprocess.call(["true"])).collect()
sys.exit(codes != [0] * tasks)
