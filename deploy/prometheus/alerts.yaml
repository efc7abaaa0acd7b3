# Each rule has an entry in docs/runbook.md.
# Every server reports the same tenant and connector metrics, so the rules use max to remove the duplicates.
groups:
  - name: headgate
    rules:
      - alert: HeadgateProcessDown
        expr: up{job=~".*headgate.*"} == 0 or up{app_kubernetes_io_name="headgate"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer a scrape."
          runbook: docs/runbook.md#headgateprocessdown
      - alert: HeadgateNoServer
        expr: absent(headgate_dependency_up{role="server"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No server is running, so no slot is being watched."
          runbook: docs/runbook.md#headgatenoserver
      - alert: HeadgateDependencyDown
        expr: headgate_dependency_up == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.role }} {{ $labels.instance }} cannot use its {{ $labels.dependency }}."
          runbook: docs/runbook.md#headgatedependencydown
      - alert: HeadgateConnectorsWithoutWorker
        expr: max(headgate_unleased_connectors) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} connectors should be running, but have no worker."
          runbook: docs/runbook.md#headgateconnectorswithoutworker
      - alert: HeadgateSweepStopped
        expr: absent(sum(increase(headgate_scheduled_steps_total{step="SweepSlots", outcome="ok"}[10m])) > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The scheduled check of replication slots has not succeeded for 15 minutes."
          runbook: docs/runbook.md#headgatesweepstopped
      - alert: HeadgateScheduledStepFailing
        expr: |-
          sum by (step) (increase(headgate_scheduled_steps_total{outcome="failed"}[10m])) > 0
          unless sum by (step) (increase(headgate_scheduled_steps_total{outcome="ok"}[10m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.step }} fails at every run."
          runbook: docs/runbook.md#headgatescheduledstepfailing
      - alert: HeadgateRequestsFailing
        expr: sum(rate(headgate_http_requests_total{code="500"}[10m])) / sum(rate(headgate_http_requests_total[10m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail with an internal error."
          runbook: docs/runbook.md#headgaterequestsfailing
      - alert: HeadgateTenantHeldUp
        expr: max by (tenant) (headgate_tenant_held_up) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A change to {{ $labels.tenant }} cannot be carried out."
          runbook: docs/runbook.md#headgatetenantheldup
      - alert: HeadgateSlotNearItsBudget
        expr: max by (tenant, connector) (headgate_connector_slot_budget_ratio) >= 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant }}/{{ $labels.connector }} has used {{ $value | humanizePercentage }} of its slot's budget."
          runbook: docs/runbook.md#headgateslotnearitsbudget
      - alert: HeadgateLogAboutToExpire
        expr: max by (tenant, connector) (headgate_connector_retention_used_ratio) >= 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant }}/{{ $labels.connector }} is behind by {{ $value | humanizePercentage }} of its log's retention."
          runbook: docs/runbook.md#headgatelogabouttoexpire
      - alert: HeadgateConnectorNeedsCopy
        expr: max by (tenant, connector) (headgate_connector_state{state="needs-copy"} or headgate_connector_tables_needing_copy) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }}/{{ $labels.connector }} may have lost changes, and is waiting for a snapshot request."
          runbook: docs/runbook.md#headgateconnectorneedscopy
      - alert: HeadgateConnectorStuck
        expr: max by (tenant, connector) (headgate_connector_state{state=~"blocked|retrying|provisioning|deleting"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }}/{{ $labels.connector }} is not making progress."
          runbook: docs/runbook.md#headgateconnectorstuck
      - alert: HeadgateConnectorBehind
        expr: |-
          max by (tenant, connector) (headgate_connector_lag_seconds and on (tenant, connector) headgate_connector_state{state="streaming"}) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }}/{{ $labels.connector }} is {{ $value | humanizeDuration }} behind."
          runbook: docs/runbook.md#headgateconnectorbehind
      - alert: HeadgateStreamFlapping
        expr: |-
          sum by (tenant, connector) (increase(headgate_stream_errors_total[15m])) > 10
          and on (tenant, connector) sum by (tenant, connector) (increase(headgate_stream_events_total[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }}/{{ $labels.connector }} is streaming, but keeps restarting."
          runbook: docs/runbook.md#headgatestreamflapping
      - alert: HeadgateStorageNearlyFull
        expr: max by (tenant) (headgate_tenant_storage_bytes / headgate_tenant_storage_limit_bytes) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} holds {{ $value | humanizePercentage }} of its storageBytes."
          runbook: docs/runbook.md#headgatestoragenearlyfull
      - alert: HeadgateWorkerShortOfMemory
        expr: avg_over_time(headgate_worker_buffer_bytes{budget="rows"}[15m]) / headgate_worker_buffer_limit_bytes > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The buffers of {{ $labels.instance }} stay nearly full."
          runbook: docs/runbook.md#headgateworkershortofmemory
