# Prometheus rules over a gateway's /metrics. Scrape each namespace's gateways as one job whose name starts with
# "earsight". Every gateway reports the same figures for its namespace, so the rules take their maximum.
groups:
  - name: earsight
    rules:
      - alert: EarsightGatewayDown
        expr: up{job=~"earsight.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The gateway at {{ $labels.instance }} does not answer."

      - alert: EarsightStorageDown
        expr: min by (job) (earsight_storage_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Redis or Kafka does not answer."

      - alert: EarsightAgentsStopped
        expr: >-
          max by (job) (min_over_time(earsight_lag_records[5m])) > 0
          and sum by (job) (changes(earsight_events_total[5m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Records wait in Kafka and none is applied. Gaze is lost once it has waited 24 hours."

      - alert: EarsightLagGrowing
        expr: max by (job) (earsight_lag_records) > 10000 and max by (job) (deriv(earsight_lag_records[10m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The workers are falling behind. Add more, up to one for each partition."

      - alert: EarsightDeadLetters
        expr: max by (job) (increase(earsight_dead_letters_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Events were refused. `earsight status` shows why."

      # A model is refitted only when its data changes, so age alone is no fault.
      - alert: EarsightModelStale
        expr: >-
          (earsight_model_age_seconds{model="recommender"} > 3600 and on (job) changes(earsight_listens[1h]) > 0)
          or (earsight_model_age_seconds{model="gaze"} > 3600 and on (job) changes(earsight_tasks[1h]) > 0)
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.model }} model has not been refitted since new data came. Is a trainer running?"
