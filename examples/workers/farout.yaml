output: ${LAKE}/runs
tables:
  readings:
    source: ${LAKE}/raw/readings
    key: id
    group_by: meter
    columns: [kwh]
    partition_by: day
    treat: {extreme: suggestion}
    publish: {path: "${LAKE}/clean/readings", format: delta}
