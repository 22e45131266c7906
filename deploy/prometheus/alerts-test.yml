# promtool test rules alerts-test.yml
rule_files: [alerts.yml]
evaluation_interval: 1h
tests:
  - name: a healthy run, and a simulated one that failed
    interval: 1h
    input_series:
      - { series: 'rdmatrix_run_start_timestamp_seconds{fabric="verbs"}', values: 0x200 }
      - { series: 'rdmatrix_verdict{fabric="verbs", verdict="pass"}', values: 1x200 }
      - { series: 'rdmatrix_verdict{fabric="verbs", verdict="fail"}', values: 0x200 }
      - { series: 'rdmatrix_verdict{fabric="simulated", verdict="fail"}', values: 1x200 }
      - { series: 'rdmatrix_host_standing{fabric="verbs", host="a", standing="bad"}', values: 0x200 }
      - { series: 'rdmatrix_port_active{fabric="verbs", host="a", port="p"}', values: 1x200 }
      - { series: 'rdmatrix_port_link_bytes_per_second{fabric="verbs", host="a", port="p"}', values: 50x200 }
      - { series: 'rdmatrix_port_bandwidth_bytes_per_second{fabric="verbs", host="a", port="p"}', values: 49x2 47x200 }
      - { series: 'rdmatrix_port_error_rise{fabric="verbs", host="a", port="p", name="np_cnp_sent"}', values: 7x200 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 7d, exp_samples: [] }
    alert_rule_test:
      - alertname: RdmatrixRunIsOverdue
        eval_time: 8d2h
        exp_alerts:
          - exp_labels: { fabric: verbs, severity: warning }
            exp_annotations: { summary: "No run has begun for over a week" }

  - name: a run with faults
    interval: 1h
    input_series:
      - { series: 'rdmatrix_run_start_timestamp_seconds{fabric="verbs"}', values: 0x9 }
      - { series: 'rdmatrix_verdict{fabric="verbs", verdict="incomplete"}', values: 1x9 }
      - { series: 'rdmatrix_host_standing{fabric="verbs", host="a", standing="bad"}', values: 1x9 }
      - { series: 'rdmatrix_port_active{fabric="verbs", host="a", port="q"}', values: 0x9 }
      - { series: 'rdmatrix_port_link_bytes_per_second{fabric="verbs", host="a", port="p"}', values: 50x9 }
      - { series: 'rdmatrix_port_bandwidth_bytes_per_second{fabric="verbs", host="a", port="p"}', values: 49x2 43x9 }
      - { series: 'rdmatrix_port_bandwidth_bytes_per_second{fabric="verbs", host="a", port="rxe"}', values: 9x2 3x9 }
      - { series: 'rdmatrix_port_error_rise{fabric="verbs", host="a", port="p", name="symbol_error"}', values: 7x9 }
    alert_rule_test:
      - alertname: RdmatrixRunDidNotPass
        eval_time: 5h
        exp_alerts:
          - exp_labels: { fabric: verbs, verdict: incomplete, severity: warning }
            exp_annotations: { summary: "The last run's verdict is incomplete" }
      - alertname: RdmatrixHostIsBad
        eval_time: 5h
        exp_alerts:
          - exp_labels: { fabric: verbs, host: a, standing: bad, severity: critical }
            exp_annotations: { summary: "Keep a out of production; the report says why" }
      - alertname: RdmatrixPortIsDown
        eval_time: 5h
        exp_alerts:
          - exp_labels: { fabric: verbs, host: a, port: q, severity: critical }
            exp_annotations: { summary: "a/q is down or missing" }
      - alertname: RdmatrixPortGotSlower
        eval_time: 5h
        exp_alerts:
          - exp_labels: { fabric: verbs, host: a, port: p, severity: warning }
            exp_annotations: { summary: "a/p is over 10% below its best of five weeks" }
      - alertname: RdmatrixCableHasErrors
        eval_time: 5h
        exp_alerts:
          - exp_labels: { fabric: verbs, host: a, port: p, name: symbol_error, severity: warning }
            exp_annotations: { summary: "symbol_error rose at a/p" }

  - name: no run at all
    alert_rule_test:
      - alertname: RdmatrixHasNoRun
        eval_time: 2h
        exp_alerts:
          - exp_labels: { fabric: verbs, severity: warning }
            exp_annotations: { summary: "There are no metrics of a real run" }
