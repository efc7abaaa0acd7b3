# The Compose file uses this configuration. If you adapt it, keep the job's name, because the alerting rules match it.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: headgate
    dns_sd_configs:
      - {names: [server, worker], type: A, port: 9464}
