"""Spark itself reads what farout publishes from Spark's files."""

import json
import os
import subprocess

# Writes `raw`, waits for a line on its input, and prints `raw` and `clean.parquet` as Spark reads them.
SESSION = """
import json
from pyspark.sql import SparkSession

settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
settings["spark.sql.session.timeZone"] = "Asia/Tokyo"
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
spark.sql('''
    select id, 10.0d + id % 5 as x, id % 2 as shop, cast(id / 8 as decimal(9, 3)) as price,
        if(id = 0, timestamp '9999-12-31 00:00:00', timestamp '2024-01-01 01:02:03.456789') as until
    from range(40)
''').write.partitionBy("shop").parquet("raw")
print("written", flush=True)
input()
for path in ("raw", "clean.parquet"):
    table = spark.read.parquet(path).selectExpr("id", "x", "int(shop)", "price", "until").orderBy("id")
    print(json.dumps([table.dtypes, table.toJSON().collect()]))
"""


def test_spark_reads_what_was_published_from_its_files(project, spark_python):
    how = {"cwd": project.folder, "env": os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}, "text": True}
    with subprocess.Popen(
        [spark_python, "-c", SESSION], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **how
    ) as spark:
        assert "written\n" in iter(spark.stdout.readline, "")
        project.configure(source="raw", publish="clean.parquet")
        project.passes()
        raw, clean = map(json.loads, spark.communicate("\n")[0].splitlines())
    assert clean == raw
    assert "9999-12-31T00:00:00" in clean[1][0]
