pull:
  - prefect.deployments.steps.git_clone:
      repository: "{{ $CONFIG_REPOSITORY }}"

deployments:
  - name: readings
    entrypoint: farout.flows.clean_tables
    parameters: {config: farout.yaml, tables: [readings], trigger: the nightly deployment}
    schedules:
      - {cron: "0 2 * * *", timezone: UTC}
    concurrency_limit: 1
    work_pool: {name: nightly}
