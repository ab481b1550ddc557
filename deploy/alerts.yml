# Prometheus rules, for a scrape job named `warpwatch`.
# The gauges count the whole database, so every process reports the same value. They are NaN
# while the database cannot be read.
groups:
  - name: warpwatch
    rules:
      - alert: WarpwatchDown
        expr: absent(up{job="warpwatch"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Warpwatch process answers.
          description: Start it. It recovers the webhooks of the last three days by itself.

      - alert: WarpwatchDatabaseUnreadable
        expr: warpwatch_pending_work != warpwatch_pending_work
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Warpwatch cannot read its database.
          description: Run `warpwatch doctor`.

      - alert: WarpwatchCannotStoreEvents
        expr: sum(rate(warpwatch_deliveries_total{outcome="not-stored"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Webhooks are answered 503.
          description: The database is down, or its disk is full.

      - alert: WarpwatchRejectsEvents
        expr: |
          sum(rate(warpwatch_deliveries_total{outcome=~"unsigned|malformed"}[15m]))
            / sum(rate(warpwatch_deliveries_total[15m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Most webhooks are badly signed or malformed.
          description: GITHUB_WEBHOOK_SECRET may differ from the App's. Run `warpwatch doctor`.

      - alert: WarpwatchBacklog
        expr: max(warpwatch_pending_work) > 500
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Work is piling up.
          description: Look for `throttled` and `will try again` in the log. A backfill also does this.

      - alert: WarpwatchStalled
        expr: max(warpwatch_pending_work) > 0 unless sum(rate(warpwatch_work_total[15m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: There is work, and none is being done.
          description: Read the log, then restart Warpwatch. No work is lost by that.

      - alert: WarpwatchFailedWork
        expr: max(warpwatch_failed_work) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Work has failed for good.
          description: Look for `failed for good` in the log, mend the cause, and run `warpwatch retry`.

      - alert: WarpwatchGitHubErrors
        expr: |
          sum(rate(warpwatch_github_calls_total{status=~"none|401|403|429|5.."}[15m]))
            / sum(rate(warpwatch_github_calls_total[15m])) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: GitHub refuses or fails over a fifth of the calls.
          description: An outage, a rate limit, a deleted key or a lost permission. Run `warpwatch doctor`.

      - alert: WarpwatchUpkeepSkipped
        expr: sum(rate(warpwatch_upkeep_skipped_total[15m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Missed events and uninstalls are not being recovered.
          description: Look for `left to the next upkeep` in the log.
