# Scrapes the pods of kubernetes/, and loads the alerts. Add your own `alerting` section.
global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: fitstore
    # Pods are found directly, since a Service hides those that are not ready.
    kubernetes_sd_configs:
      - role: pod
        selectors: [{role: pod, label: fitstore/role}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_name, __meta_kubernetes_pod_container_port_name], regex: fitstore;metrics, action: keep}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_label_fitstore_role], target_label: role}
      # A pod's name outlasts its address, so the history of its disk survives a restart.
      - {source_labels: [__meta_kubernetes_namespace, __meta_kubernetes_pod_name], separator: /, target_label: instance}
