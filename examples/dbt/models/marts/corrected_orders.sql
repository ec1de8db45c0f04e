{{ config(materialized='view') }}

select orders.order_id, changes.old as as_loaded, orders.amount, changes.reason
from {{ source('farout', 'orders') }} as orders
join {{ source('farout', 'orders_changes') }} as changes on changes.key_order_id = orders.order_id
