# Prometheus's rules for the job "memglass". docs/monitoring.md describes them.

groups:
  - name: memglass
    rules:
      - alert: MemglassDown
        expr: up{job="memglass"} == 0 or memcached_up{job="memglass"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down"
          description: >-
            Read its log. Once it is back, run `memglass doctor` on the whole pool, which says
            whether it serves old values.

      - alert: MemglassAbsent
        expr: absent(up{job="memglass"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no memglass node
          description: Either every node is gone, or their job is not named memglass.

      # The count of flush commands would include those that were refused.
      - alert: MemglassFlushed
        expr: increase(memglass_findings_total{job="memglass", finding="flush"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A client has flushed {{ $labels.instance }}"
          description: Every key is gone, logins too. `memglass doctor` names the client.

      - alert: MemglassReloadFailed
        expr: memglass_last_reload_successful{job="memglass"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not load its new settings"
          description: >-
            It runs on with the old ones, and may not start again. Its log gives the cause after
            "changed nothing". Mend that, and send the signal again.

      - alert: MemglassAuditEventsLost
        expr: increase(memglass_audit_missed_events_total{job="memglass"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The audit log or a plugin of {{ $labels.instance }} has lost events"
          description: >-
            `memglass stats audit` says which, and the server's log why. Look for a full disk or
            a slow plugin.

      - alert: MemglassFlashErrors
        expr: increase(memglass_flash_errors_total{job="memglass"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read or write its flash file"
          description: >-
            The values that it loses are misses. Its log gives the cause. Check the disk's health
            and its free space.

      # A rule about memory has a family named rule:NAME.
      - alert: MemglassReservedFamilyEvicted
        expr: >-
          label_replace(
            increase(memglass_family_evictions_total{job="memglass"}[10m]),
            "rule", "$1", "family", "rule:(.*)"
          ) > 0
          and on (instance, rule)
          memglass_rule_reserve_memory_bytes{job="memglass", mode="enforce"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} evicts the keys that rule {{ $labels.rule }} protects"
          description: >-
            They have outgrown their reserve, or their cap. `memglass rules` shows what they hold.
            Raise the rule's reserve_memory or max_memory, or -m.

      # By the read, so that a rush of visitors is no jump. The last line leaves out a loss that
      # is less than one client waiting all the time.
      - alert: MemglassMissTimeJumped
        expr: >-
          sum by (job) (rate(memglass_fill_seconds_total{job="memglass"}[5m]))
            / sum by (job) (rate(memcached_commands_total{job="memglass", command="get"}[5m]))
          > 3 * sum by (job) (rate(memglass_fill_seconds_total{job="memglass"}[1h] offset 15m))
            / sum by (job) (rate(memcached_commands_total{job="memglass", command="get"}[1h] offset 15m))
          and sum by (job) (rate(memglass_fill_seconds_total{job="memglass"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A read loses over three times as much time to misses as in the hour before
          description: >-
            More reads miss, or what they load is slower. `memglass keys` shows which family loses
            the time, and why it misses.

      - alert: MemglassRefusesConnections
        expr: increase(memcached_connections_rejected_total{job="memglass"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has run out of connections"
          description: Run `memglass clients` on its host to see who holds them, or raise -c.
