select run_id, status, failed_gates
from {{ source('farout', 'orders_runs') }}
where run_id = (select max(run_id) from {{ source('farout', 'orders_runs') }}) and status <> 'passed'
