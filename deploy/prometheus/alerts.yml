# Alerts on the metrics.prom of a weekly run. Add this file to rule_files in prometheus.yml.
groups:
  - name: rdmatrix
    rules:
      - alert: RdmatrixRunIsOverdue
        expr: time() - rdmatrix_run_start_timestamp_seconds{fabric="verbs"} > 8 * 86400
        labels: { severity: warning }
        annotations: { summary: "No run has begun for over a week" }

      - alert: RdmatrixHasNoRun
        expr: absent(rdmatrix_run_start_timestamp_seconds{fabric="verbs"})
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "There are no metrics of a real run" }

      - alert: RdmatrixRunDidNotPass
        expr: rdmatrix_verdict{fabric="verbs", verdict!="pass"} == 1
        labels: { severity: warning }
        annotations: { summary: "The last run's verdict is {{ $labels.verdict }}" }

      - alert: RdmatrixHostIsBad
        expr: rdmatrix_host_standing{fabric="verbs", standing="bad"} == 1
        labels: { severity: critical }
        annotations: { summary: "Keep {{ $labels.host }} out of production; the report says why" }

      - alert: RdmatrixPortIsDown
        expr: rdmatrix_port_active{fabric="verbs"} == 0
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.host }}/{{ $labels.port }} is down or missing" }

      # Soft-RoCE spreads too widely for this. It has no link rate, which leaves it out.
      - alert: RdmatrixPortGotSlower
        expr: |
          rdmatrix_port_bandwidth_bytes_per_second{fabric="verbs"}
            < 0.9 * max_over_time(rdmatrix_port_bandwidth_bytes_per_second[35d])
          and on (host, port) rdmatrix_port_link_bytes_per_second
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.host }}/{{ $labels.port }} is over 10% below its best of five weeks" }

      - alert: RdmatrixCableHasErrors
        expr: rdmatrix_port_error_rise{fabric="verbs", name=~"symbol_error|port_rcv_errors|link_downed|link_error_recovery"} > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.name }} rose at {{ $labels.host }}/{{ $labels.port }}" }
