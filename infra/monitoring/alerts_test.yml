# promtool test rules infra/monitoring/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: each rule fires for the deployment in trouble, and none for the healthy or the idle one
    interval: 1m
    input_series:
      - { series: 'up{job="earsight-ill"}', values: 0x120 }
      - { series: 'earsight_storage_up{job="earsight-ill"}', values: 0x120 }
      - { series: 'earsight_lag_records{job="earsight-ill"}', values: 0+1000x120 }
      - { series: 'earsight_events_total{job="earsight-ill"}', values: 7x120 }
      - { series: 'earsight_dead_letters_total{job="earsight-ill"}', values: 0+1x120 }
      - { series: 'earsight_listens{job="earsight-ill"}', values: 0+1x120 }
      - { series: 'earsight_tasks{job="earsight-ill"}', values: 5x120 }
      - { series: 'earsight_model_age_seconds{job="earsight-ill", model="recommender"}', values: 0+60x120 }
      - { series: 'earsight_model_age_seconds{job="earsight-ill", model="gaze"}', values: 0+60x120 }

      - { series: 'up{job="earsight-well"}', values: 1x120 }
      - { series: 'earsight_storage_up{job="earsight-well"}', values: 1x120 }
      - { series: 'earsight_lag_records{job="earsight-well"}', values: 200000-1000x120 }
      - { series: 'earsight_events_total{job="earsight-well"}', values: 0+5000x120 }
      - { series: 'earsight_dead_letters_total{job="earsight-well"}', values: 3x120 }
      - { series: 'earsight_listens{job="earsight-well"}', values: 0+5000x120 }
      - { series: 'earsight_model_age_seconds{job="earsight-well", model="recommender"}', values: 600x120 }

      - { series: 'earsight_lag_records{job="earsight-idle"}', values: 0x120 }
      - { series: 'earsight_events_total{job="earsight-idle"}', values: 7x120 }
      - { series: 'earsight_listens{job="earsight-idle"}', values: 7x120 }
      - { series: 'earsight_model_age_seconds{job="earsight-idle", model="recommender"}', values: 90000+60x120 }
    promql_expr_test:
      - expr: count by (alertname, job, model) (ALERTS{alertstate="firing"})
        eval_time: 110m
        exp_samples:
          - { labels: '{alertname="EarsightGatewayDown", job="earsight-ill"}', value: 1 }
          - { labels: '{alertname="EarsightStorageDown", job="earsight-ill"}', value: 1 }
          - { labels: '{alertname="EarsightAgentsStopped", job="earsight-ill"}', value: 1 }
          - { labels: '{alertname="EarsightLagGrowing", job="earsight-ill"}', value: 1 }
          - { labels: '{alertname="EarsightDeadLetters", job="earsight-ill"}', value: 1 }
          - { labels: '{alertname="EarsightModelStale", job="earsight-ill", model="recommender"}', value: 1 }
