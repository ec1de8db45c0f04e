select ordered_on, count(*) as orders, sum(amount) as revenue
from {{ source('farout', 'orders') }}
group by ordered_on
