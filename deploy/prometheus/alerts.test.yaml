rule_files: [alerts.yaml]
tests:
  - name: a calm server fires nothing
    interval: 1m
    input_series:
      - {series: cropscout_queue_depth, values: 3x30}
      - {series: cropscout_queue_age_seconds, values: 2x30}
      - {series: 'cropscout_dependency_up{dependency="detector"}', values: 1x30}
      - {series: 'cropscout_analyses_total{outcome="failed"}', values: 0x30}
      - {series: 'cropscout_http_seconds_count{status="202"}', values: 0+60x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25m, exp_samples: []}
  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: cropscout_queue_age_seconds, values: 0+60x30}
      - {series: 'cropscout_dependency_up{dependency="detector"}', values: 0x30}
      - {series: 'cropscout_analyses_total{outcome="failed"}', values: 0x10 1x20}
      - {series: 'cropscout_http_seconds_count{status="503"}', values: 0+10x30}
      - {series: 'cropscout_http_seconds_count{status="507"}', values: _x20 1x10}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: "{}", value: 6}]
