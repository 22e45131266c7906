# Alerts on the /metrics of `rdmatrix watch`. Add this file to rule_files in prometheus.yml.
groups:
  - name: rdmatrix-watch
    rules:
      # The watch has confirmed an incident before it opens, so this does not wait.
      - alert: RdmatrixIncident
        expr: rdmatrix_incident{fabric="verbs"} == 1
        annotations: { summary: "{{ $labels.suspect }}: {{ $labels.cause }}" }

      - alert: RdmatrixWatchIsBlind
        expr: absent(time() - rdmatrix_watch_look_timestamp_seconds{fabric="verbs"} < 300)
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "No watch has diagnosed the fabric for ten minutes" }

      - alert: RdmatrixHostIsNotWatched
        expr: rdmatrix_watch_host_standing{fabric="verbs", standing="untested"} == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.host }} has had no agent, or no datagrams, for half an hour" }

      - alert: RdmatrixWatchCannotWrite
        expr: rdmatrix_watch_folder_up_to_date{fabric="verbs"} == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The watch cannot write its folder, so its lists of hosts are out of date" }

      # Too few in any one minute for an incident.
      - alert: RdmatrixPortHasErrors
        expr: increase(rdmatrix_watch_port_errors_total{fabric="verbs"}[1h]) > 120
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.name }} keeps rising at {{ $labels.host }}/{{ $labels.port }}" }
