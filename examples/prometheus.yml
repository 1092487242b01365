# For servers that run with --metrics-port 9150. The alerts expect the job to be named memglass.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: memglass
    static_configs:
      - targets: ["127.0.0.1:9150"]
