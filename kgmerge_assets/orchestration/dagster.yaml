# kgmerge's settings for a Dagster instance. A home without a dagster.yaml gets a copy of this file.
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO
run_queue:
  dequeue_interval_seconds: 1
