# Read by `dagster dev` in the checkout when DAGSTER_HOME is not set.
telemetry:
  enabled: false
nux:
  enabled: false
run_queue:
  dequeue_interval_seconds: 1
