tables:
  orders:
    source: {url: warehouse.duckdb, table: analytics.stg_orders}
    key: order_id
    group_by: product
    columns: [amount]
    partition_by: ordered_on
    contract:
      columns:
        order_id: {unique: true}
        amount: {nullable: false}
    treat: {extreme: suggestion}
    publish: {url: warehouse.duckdb, table: clean.orders, changes: true, runs: true}
