# For "promtool test rules". In each case one list is in trouble, and its look-alikes are not.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 30s
tests:
  - name: one replica goes, then the other
    interval: 1m
    input_series:
      - {series: 'preheatd_build_info{instance="a"}', values: 1 1 stale}
      - {series: 'preheatd_build_info{instance="b"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: PreheatdDown, eval_time: 11m}
      - alertname: PreheatdDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No preheatd replica is up.}

  - name: one replica loses Redis, and Postgres restarts
    interval: 1m
    input_series:
      - {series: 'preheatd_server_up{instance="a",server="redis"}', values: 1x5}
      - {series: 'preheatd_server_up{instance="b",server="redis"}', values: 0x5}
      - {series: 'preheatd_server_up{instance="a",server="postgres"}', values: 1 1 1 0 1 1}
    alert_rule_test:
      - alertname: PreheatdServerUnreachable
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, server: redis}
            exp_annotations: {summary: A preheatd replica gets no answer from redis.}

  - name: a shard has no runner, beside a paused list and one that changes hands
    interval: 30s
    input_series:
      - {series: 'preheatd_list_paused{instance="a",list="split"}', values: 0x9}
      - {series: 'preheatd_list_shards{instance="a",list="split"}', values: 3x9}
      - {series: 'preheatd_list_locks_held{instance="a",list="split"}', values: 2x9}
      - {series: 'preheatd_list_locks_held{instance="b",list="split"}', values: 1 1 1 1 0x5}
      - {series: 'preheatd_list_paused{instance="a",list="paused"}', values: 1x9}
      - {series: 'preheatd_list_shards{instance="a",list="paused"}', values: 1x9}
      - {series: 'preheatd_list_locks_held{instance="a",list="paused"}', values: 0x9}
      - {series: 'preheatd_list_paused{instance="a",list="moved"}', values: 0x9}
      - {series: 'preheatd_list_shards{instance="a",list="moved"}', values: 1x9}
      - {series: 'preheatd_list_locks_held{instance="a",list="moved"}', values: 1x7 0 0}
      - {series: 'preheatd_list_locks_held{instance="b",list="moved"}', values: 0x8 1}
    alert_rule_test:
      - {alertname: PreheatdNoRunner, eval_time: 90s}
      - alertname: PreheatdNoRunner
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, list: split}
            exp_annotations: {summary: "List split, or a shard of it, has no runner."}

  - name: a broken list
    interval: 1m
    input_series:
      - {series: 'preheatd_list_broken{list="bad"}', values: 1x3}
      - {series: 'preheatd_list_broken{list="good"}', values: 0x3}
    alert_rule_test:
      - alertname: PreheatdListBroken
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, list: bad}
            exp_annotations: {summary: List bad is broken.}

  - name: keys stay overdue while the runner changes
    interval: 1m
    input_series:
      - {series: 'preheatd_keys_overdue{instance="a",list="bad"}', values: 7 7 stale}
      - {series: 'preheatd_keys_overdue{instance="b",list="bad"}', values: _ _ 9 9}
      - {series: 'preheatd_keys_overdue{instance="a",list="blip"}', values: 0 0 0 5}
    alert_rule_test:
      - alertname: PreheatdKeysStale
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, list: bad}
            exp_annotations: {summary: 9 keys of list bad are past their logical expiry.}

  - name: missing keys, beside an application's deletes and an empty list
    interval: 1m
    input_series:
      - {series: 'preheatd_keys{list="bad"}', values: 1000x6}
      - {series: 'preheatd_keys_missing{list="bad"}', values: 250x6}
      - {series: 'preheatd_keys{list="busy"}', values: 1000x6}
      - {series: 'preheatd_keys_missing{list="busy"}', values: 3x6}
      - {series: 'preheatd_keys{list="empty"}', values: 0x6}
      - {series: 'preheatd_keys_missing{list="empty"}', values: 0x6}
    alert_rule_test:
      - {alertname: PreheatdKeysMissing, eval_time: 4m}
      - alertname: PreheatdKeysMissing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, list: bad}
            exp_annotations: {summary: 25% of the keys of list bad are missing from Redis.}

  - name: failing and foreign keys
    interval: 1m
    input_series:
      - {series: 'preheatd_keys_failing{list="bad"}', values: 2x16}
      - {series: 'preheatd_keys_failing{list="good"}', values: 0x16}
      - {series: 'preheatd_keys_foreign{list="bad"}', values: 4x16}
      - {series: 'preheatd_keys_foreign{list="good"}', values: 0x16}
    alert_rule_test:
      - alertname: PreheatdKeysFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, list: bad}
            exp_annotations: {summary: 2 keys of list bad fail to refresh.}
      - alertname: PreheatdKeysForeign
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, list: bad}
            exp_annotations: {summary: "4 keys of list bad hold another format, and are not refreshed."}

  - name: a list is not followed, and one replica cannot see that another is
    interval: 1m
    input_series:
      - {series: 'preheatd_list_following{instance="a",list="bad"}', values: 0x3}
      - {series: 'preheatd_list_following{instance="a",list="good"}', values: 0x3}
      - {series: 'preheatd_list_following{instance="b",list="good"}', values: 1x3}
    alert_rule_test:
      - alertname: PreheatdNotFollowing
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, list: bad}
            exp_annotations: {summary: "Commits to list bad are not being followed, so changes wait for the ttl."}
