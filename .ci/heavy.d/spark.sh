# Spark, and the Java that it runs on.
if ! command -v java > /dev/null; then
  apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -q -y default-jre-headless
fi
.venv/bin/pip install -q pyspark
