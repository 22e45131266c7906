# promtool test rules watch-alerts-test.yml
rule_files: [watch-alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy watch, with a host that reboots
    interval: 1m
    input_series:
      - { series: 'rdmatrix_watch_look_timestamp_seconds{fabric="verbs"}', values: 0+60x90 }
      - { series: 'rdmatrix_watch_folder_up_to_date{fabric="verbs"}', values: 1x90 }
      - { series: 'rdmatrix_watch_host_standing{fabric="verbs", host="a", standing="untested"}', values: 1x15 0x75 }
      - { series: 'rdmatrix_watch_port_errors_total{fabric="verbs", host="a", port="p", name="symbol_error"}', values: 900+1x90 }
      - { series: 'rdmatrix_incident{fabric="simulated", id="1", cause="loss", severity="error", suspect="a/p"}', values: 1x90 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[80m])', eval_time: 80m, exp_samples: [] }

  - name: all that can go wrong
    interval: 1m
    input_series:
      - { series: 'rdmatrix_watch_look_timestamp_seconds{fabric="verbs"}', values: 0x90 }
      - { series: 'rdmatrix_watch_folder_up_to_date{fabric="verbs"}', values: 0x90 }
      - { series: 'rdmatrix_watch_host_standing{fabric="verbs", host="a", standing="untested"}', values: 1x90 }
      - { series: 'rdmatrix_watch_port_errors_total{fabric="verbs", host="a", port="p", name="symbol_error"}', values: 0+3x90 }
      - { series: 'rdmatrix_incident{fabric="verbs", id="1", cause="loss", severity="error", suspect="a/p"}', values: 1x90 }
    alert_rule_test:
      - alertname: RdmatrixIncident
        eval_time: 1m
        exp_alerts:
          - exp_labels: { fabric: verbs, id: "1", cause: loss, severity: error, suspect: a/p }
            exp_annotations: { summary: "a/p: loss" }
      - alertname: RdmatrixWatchIsBlind
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "No watch has diagnosed the fabric for ten minutes" }
      - alertname: RdmatrixHostIsNotWatched
        eval_time: 31m
        exp_alerts:
          - exp_labels: { fabric: verbs, host: a, standing: untested, severity: warning }
            exp_annotations: { summary: "a has had no agent, or no datagrams, for half an hour" }
      - alertname: RdmatrixWatchCannotWrite
        eval_time: 6m
        exp_alerts:
          - exp_labels: { fabric: verbs, severity: warning }
            exp_annotations: { summary: "The watch cannot write its folder, so its lists of hosts are out of date" }
      - alertname: RdmatrixPortHasErrors
        eval_time: 70m
        exp_alerts:
          - exp_labels: { fabric: verbs, host: a, port: p, name: symbol_error, severity: warning }
            exp_annotations: { summary: "symbol_error keeps rising at a/p" }
