# Scrapes the server of fitstore.service, and loads the alerts. Add your own `alerting` section.
global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: fitstore
    static_configs:
      - targets: ["127.0.0.1:9464"]
