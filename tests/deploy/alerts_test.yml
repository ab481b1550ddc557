# For `promtool test rules`. Each story lists all the alerts that fire at its end.
rule_files: [../../deploy/alerts.yml]
tests:
  - name: healthy, with one process of two down
    interval: 1m
    input_series:
      - {series: 'up{job="warpwatch",instance="a"}', values: 1x90}
      - {series: 'up{job="warpwatch",instance="b"}', values: 0x90}
      - {series: warpwatch_pending_work, values: 3x90}
      - {series: warpwatch_failed_work, values: 0x90}
      - {series: 'warpwatch_work_total{outcome="done"}', values: 0+5x90}
      - {series: 'warpwatch_deliveries_total{outcome="stored"}', values: 0+9x90}
      - {series: 'warpwatch_deliveries_total{outcome="unsigned"}', values: 0+1x90}
      - {series: 'warpwatch_github_calls_total{status="200"}', values: 0+9x90}
      - {series: 'warpwatch_github_calls_total{status="502"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}

  - name: the database has gone
    interval: 1m
    input_series:
      - {series: 'up{job="warpwatch"}', values: 1x20}
      - {series: warpwatch_pending_work, values: NaN+0x20}
      - {series: warpwatch_failed_work, values: NaN+0x20}
      - {series: 'warpwatch_deliveries_total{outcome="not-stored"}', values: 0+1x20}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WarpwatchDatabaseUnreadable"}', value: 1}
          - {labels: '{alertname="WarpwatchCannotStoreEvents"}', value: 1}

  - name: everything else at once
    interval: 1m
    input_series:
      - {series: 'up{job="warpwatch"}', values: 0x90}
      - {series: warpwatch_pending_work, values: 900x90}
      - {series: warpwatch_failed_work, values: 1x90}
      - {series: 'warpwatch_work_total{outcome="done"}', values: 7x90}
      - {series: 'warpwatch_deliveries_total{outcome="unsigned"}', values: 0+1x90}
      - {series: 'warpwatch_github_calls_total{status="none"}', values: 0+1x90}
      - {series: warpwatch_upkeep_skipped_total, values: 0+1x90}
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="WarpwatchDown"}', value: 1}
          - {labels: '{alertname="WarpwatchRejectsEvents"}', value: 1}
          - {labels: '{alertname="WarpwatchBacklog"}', value: 1}
          - {labels: '{alertname="WarpwatchStalled"}', value: 1}
          - {labels: '{alertname="WarpwatchFailedWork"}', value: 1}
          - {labels: '{alertname="WarpwatchGitHubErrors"}', value: 1}
          - {labels: '{alertname="WarpwatchUpkeepSkipped"}', value: 1}
