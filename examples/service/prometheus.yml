global:
  scrape_interval: 15s
rule_files:
  - ../alert_rules.yml
scrape_configs:
  - job_name: fraud
    static_configs:
      - targets: ["127.0.0.1:9464"]  # Only `streamscore serve`, and none of the workers.
