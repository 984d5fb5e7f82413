# prometheus --config.file=config/prometheus.yaml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - prometheus-alerts.yaml

scrape_configs:
  - job_name: heatsink
    # Needed unless the proxy's admin port is on loopback:
    # authorization:
    #   credentials_file: /etc/prometheus/heatsink-token
    static_configs:
      - targets: ["127.0.0.1:9380"]
