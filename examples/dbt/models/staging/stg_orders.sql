select id as order_id, day as ordered_on, product, cast(cents / 100 as decimal(12, 2)) as amount
from {{ source('raw', 'orders') }}
