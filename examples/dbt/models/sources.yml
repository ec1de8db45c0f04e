sources:
  - name: raw
    tables:
      - name: orders
  - name: farout
    schema: clean
    tables:
      - name: orders
        columns:
          - name: order_id
            data_tests: [unique, not_null]
      - name: orders_changes
      - name: orders_runs
