groups:
  - name: cropscout
    rules:
      - alert: CropScoutDown
        expr: absent(cropscout_queue_depth)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: No gateway is reporting.}
      - alert: CropScoutDependencyDown
        expr: max by (dependency) (cropscout_dependency_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No gateway can use {{ $labels.dependency }}."}
      - alert: CropScoutStorageFull
        # A series that has only just appeared has no increase yet.
        expr: |
          sum(increase(cropscout_http_seconds_count{status="507"}[10m])) > 0
          or sum(cropscout_http_seconds_count{status="507"}
                 unless cropscout_http_seconds_count{status="507"} offset 10m) > 0
        labels: {severity: critical}
        annotations: {summary: Uploads are refused because a disk is full.}
      - alert: CropScoutQueueStuck
        expr: max(cropscout_queue_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A photo has waited for over ten minutes.}
      - alert: CropScoutAnalysesFailing
        expr: sum(increase(cropscout_analyses_total{outcome="failed"}[30m])) > 0
        labels: {severity: warning}
        annotations: {summary: "Accepted photos have failed. List them with ?status=failed."}
      - alert: CropScoutServerErrors
        expr: |
          sum(rate(cropscout_http_seconds_count{status=~"5.."}[10m]))
          / sum(rate(cropscout_http_seconds_count[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of requests end in a server error.}
