
output: runs
tables:
  orders:
    source: orders.csv
    key: id
    group_by: store
    partition_by: day
    columns: [revenue, units]
    treat: {extreme: blank}
    contract: {columns: {units: {checks: {ge: 0}}}}
    gates: {max_changed_share: 0.2}
    publish: {path: clean/orders.parquet}
  stock:
    source: stock.csv
    key: id
    group_by: store
    baseline: first
    contract: {columns: {units: {checks: {ge: 0}}}}
    columns: {revenue: {method: auto}, units: {method: iqr, treat: {extreme: drop}}}
    models: [revenue ~ units]
