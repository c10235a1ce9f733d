# Prometheus alert rules. docs/operations.md says what to do about each.
groups:
  - name: preheatd
    rules:
      - alert: PreheatdDown
        expr: absent(preheatd_build_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No preheatd replica is up.

      - alert: PreheatdServerUnreachable
        expr: min by (namespace, job, server) (preheatd_server_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A preheatd replica gets no answer from {{ $labels.server }}.

      - alert: PreheatdNoRunner
        expr: |
          sum by (namespace, job, list) (preheatd_list_locks_held)
            < max by (namespace, job, list) (preheatd_list_shards)
          and max by (namespace, job, list) (preheatd_list_paused) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: List {{ $labels.list }}, or a shard of it, has no runner.

      - alert: PreheatdListBroken
        expr: max by (namespace, job, list) (preheatd_list_broken) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: List {{ $labels.list }} is broken.

      - alert: PreheatdKeysStale
        expr: sum by (namespace, job, list) (preheatd_keys_overdue) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} keys of list {{ $labels.list }} are past their logical expiry."

      # A raw value is never overdue: it goes missing.
      - alert: PreheatdKeysMissing
        expr: sum by (namespace, job, list) (preheatd_keys_missing) / sum by (namespace, job, list) (preheatd_keys) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the keys of list {{ $labels.list }} are missing from Redis."

      - alert: PreheatdKeysFailing
        expr: sum by (namespace, job, list) (preheatd_keys_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} keys of list {{ $labels.list }} fail to refresh."

      - alert: PreheatdKeysForeign
        expr: sum by (namespace, job, list) (preheatd_keys_foreign) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} keys of list {{ $labels.list }} hold another format, and are not refreshed."

      - alert: PreheatdNotFollowing
        expr: max by (namespace, job, list) (preheatd_list_following) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Commits to list {{ $labels.list }} are not being followed, so changes wait for the ttl.
