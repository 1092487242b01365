# For `promtool test rules`. Each case looks at ALERTS, so it also shows that no other alert fires.

rule_files: [../../examples/alerts.yml]

tests:
  - name: a healthy morning, with a rush, evictions, findings, refused flushes, a restart and a lost scrape
    interval: 1m
    input_series:
      - {series: 'up{job="memglass", instance="a"}', values: 1x40 0 1x80}
      - {series: 'memcached_up{job="memglass", instance="a"}', values: 1x40 _ 1x80}
      - {series: 'memglass_last_reload_successful{job="memglass", instance="a"}', values: 1x120}
      - {series: 'memglass_findings_total{job="memglass", instance="a", finding="flush"}', values: 1x40 _ 0x80}
      - {series: 'memcached_commands_total{job="memglass", instance="a", command="flush"}', values: 0+1x120}
      - {series: 'memcached_commands_total{job="memglass", instance="a", command="get"}', values: 0+6000x40 _ 0+6000x39 294000+60000x40}
      - {series: 'memglass_fill_seconds_total{job="memglass", instance="a"}', values: 0+60x40 _ 0+60x39 2940+600x40}
      - {series: 'memglass_findings_total{job="memglass", instance="a", finding="stampede"}', values: 0+5x120}
      - {series: 'memglass_family_evictions_total{job="memglass", instance="a", family="pages"}', values: 0+99x120}
      - {series: 'memglass_family_evictions_total{job="memglass", instance="a", family="rule:capped"}', values: 0+99x120}
      - {series: 'memglass_family_evictions_total{job="memglass", instance="a", family="rule:tried"}', values: 0+99x120}
      - {series: 'memglass_family_evictions_total{job="memglass", instance="a", family="rule:logins"}', values: 0x120}
      - {series: 'memglass_rule_reserve_memory_bytes{job="memglass", instance="a", rule="tried", mode="report"}', values: 999x120}
      - {series: 'memglass_rule_reserve_memory_bytes{job="memglass", instance="a", rule="logins", mode="enforce"}', values: 999x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: one node is dead, and the cache of another has stopped
    interval: 1m
    input_series:
      - {series: 'up{job="memglass", instance="a"}', values: 1 0x5}
      - {series: 'up{job="memglass", instance="b"}', values: 1x6}
      - {series: 'memcached_up{job="memglass", instance="b"}', values: 1 0x5}
    promql_expr_test:
      - expr: &firing count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="MemglassDown", instance="a"}', value: 1}
          - {labels: '{alertname="MemglassDown", instance="b"}', value: 1}

  - name: the job has another name
    interval: 1m
    input_series:
      - {series: 'up{job="cache", instance="a"}', values: 1x6}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="MemglassAbsent"}', value: 1}]}

  - name: single mishaps fire, and then clear
    interval: 1m
    input_series:
      - {series: 'up{job="memglass", instance="a"}', values: 1x20}
      - {series: 'memglass_findings_total{job="memglass", instance="a", finding="flush"}', values: 0 1x20}
      - {series: 'memglass_last_reload_successful{job="memglass", instance="b"}', values: 1 0x5 1x15}
      - {series: 'memglass_audit_missed_events_total{job="memglass", instance="c"}', values: 0 7x20}
      - {series: 'memglass_family_evictions_total{job="memglass", instance="d", family="rule:logins"}', values: 0 3x20}
      - {series: 'memglass_rule_reserve_memory_bytes{job="memglass", instance="d", rule="logins", mode="enforce"}', values: 999x20}
      - {series: 'memcached_connections_rejected_total{job="memglass", instance="e"}', values: 0 2x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="MemglassFlushed", instance="a"}', value: 1}
          - {labels: '{alertname="MemglassReloadFailed", instance="b"}', value: 1}
          - {labels: '{alertname="MemglassAuditEventsLost", instance="c"}', value: 1}
          - {labels: '{alertname="MemglassReservedFamilyEvicted", instance="d"}', value: 1}
          - {labels: '{alertname="MemglassRefusesConnections", instance="e"}', value: 1}
      - {expr: *firing, eval_time: 15m, exp_samples: []}

  - name: flash fails on one node of two
    interval: 1m
    input_series:
      - {series: 'up{job="memglass", instance="a"}', values: 1x20}
      - {series: 'memglass_flash_errors_total{job="memglass", instance="a"}', values: 0 2x20}
      - {series: 'memglass_flash_errors_total{job="memglass", instance="b"}', values: 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="MemglassFlashErrors", instance="a"}', value: 1}]}
      - {expr: *firing, eval_time: 15m, exp_samples: []}

  - name: the same reads lose ten times as much time
    interval: 1m
    input_series:
      - {series: 'up{job="memglass", instance="a"}', values: 1x100}
      - {series: 'memcached_commands_total{job="memglass", instance="a", command="get"}', values: 0+6000x100}
      - {series: 'memglass_fill_seconds_total{job="memglass", instance="a"}', values: 0+30x80 2700+300x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 80m, exp_samples: []}
      - {expr: *firing, eval_time: 90m, exp_samples: [{labels: '{alertname="MemglassMissTimeJumped"}', value: 1}]}

  - name: ten times next to nothing
    interval: 1m
    input_series:
      - {series: 'up{job="memglass", instance="a"}', values: 1x100}
      - {series: 'memcached_commands_total{job="memglass", instance="a", command="get"}', values: 0+6000x100}
      - {series: 'memglass_fill_seconds_total{job="memglass", instance="a"}', values: 0+1x80 90+10x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 90m, exp_samples: []}
