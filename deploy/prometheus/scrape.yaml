# For a Prometheus in the namespace `monitoring`, with the Secret's metrics-token mounted.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: cropscout
    authorization: {credentials_file: /etc/cropscout/metrics-token}
    kubernetes_sd_configs:
      - {role: pod, namespaces: {names: [cropscout]}}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: http|metrics, action: keep}
      - {source_labels: [__meta_kubernetes_pod_label_app], target_label: app}
