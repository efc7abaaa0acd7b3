version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: internal/store/queries
    gen:
      go:
        package: store
        out: internal/store
        sql_package: pgx/v5
        output_db_file_name: db.sql.go
        output_models_file_name: models.sql.go
        output_batch_file_name: batch.sql.go
        omit_unused_structs: true
        omit_sqlc_version: true
        emit_pointers_for_null_types: true
        query_parameter_limit: 4
        initialisms: [id, wal, api]
        rename:
          connector_detail: Connector # the view is what Go code reads
          connector: connectorRow
          phase: StoredPhase          # Phase is the method that works it out
        overrides:
          - {db_type: timestamptz, go_type: time.Time}
          - {db_type: timestamptz, nullable: true, go_type: {import: time, type: Time, pointer: true}}
          - {db_type: pg_catalog.interval, go_type: time.Duration}
          - {column: "*.tenant_id", go_type: &tenantID github.com/headgate-cdc/headgate/tenants.ID}
          - {column: tenants.id, go_type: *tenantID}
          - {column: tenants.state, go_type: github.com/headgate-cdc/headgate/tenants.State}
          - {column: tenants.overrides, go_type: &overrides github.com/headgate-cdc/headgate/tenants.Overrides}
          - {column: tenants.plan_limits, go_type: *overrides}
          - {column: plans.limits, go_type: *overrides}
          - {column: tenants.storage_credit, go_type: &size github.com/headgate-cdc/headgate/tenants.Size}
          - {column: topics.bytes, go_type: *size}
          - {column: hourly_usage.storage_bytes, go_type: *size}
          - {column: activity.kind, go_type: github.com/headgate-cdc/headgate/tenants.Kind}
          - {column: kafka_users.role, go_type: github.com/headgate-cdc/headgate/tenants.Role}
          - {column: kafka_users.password, go_type: &sealed github.com/headgate-cdc/headgate/internal/lib/secret.Sealed}
          - {column: webhooks.target, go_type: *sealed}
          - {column: "connector*.source", go_type: *sealed}
          - {column: "connector*.id", go_type: &connectorID github.com/headgate-cdc/headgate/connectors.ID}
          - {column: source_objects.connector_id, go_type: *connectorID}
          - {column: source_objects.kind, go_type: {type: ObjectKind}}
          - {column: topics.connector_id, go_type: {import: github.com/headgate-cdc/headgate/connectors, type: ID, pointer: true}}
          - {column: "connector*.spec", go_type: github.com/headgate-cdc/headgate/connectors.Spec}
          - {column: "connector*.namespace", go_type: github.com/headgate-cdc/headgate/tenants.Namespace}
          - {column: "connector*.topic_refusal", go_type: github.com/headgate-cdc/headgate/connectors.TopicRefusal}
          - {column: "connector*.phase", go_type: {type: Phase}}
          - {column: connector_status.connector_id, go_type: *connectorID}
          - {column: leases.kind, go_type: {type: LeaseKind}}
          - {column: "connector*.connect", go_type: {import: github.com/headgate-cdc/headgate/connectors, type: ConnectView, pointer: true}}
          - {column: "connector*.state", go_type: github.com/headgate-cdc/headgate/connectors.State}
          - {column: "connector*.desired", go_type: {type: Desired}}
          - {column: "connector*.slot", go_type: github.com/headgate-cdc/headgate/connectors.SlotReading}
          - {column: "connector*.watch", go_type: github.com/headgate-cdc/headgate/connectors.SlotWatch}
          - {column: "connector*.copy", go_type: {import: github.com/headgate-cdc/headgate/connectors, type: CopyProgress, pointer: true}}
          - {column: "connector*.tables", go_type: {import: github.com/headgate-cdc/headgate/connectors, type: TableStatus, slice: true}}
          - {column: "connector*.skipped", go_type: {import: github.com/headgate-cdc/headgate/connectors, type: SkippedTable, slice: true}}
          - {column: "connector*.excluded", go_type: {import: github.com/headgate-cdc/headgate/connectors, type: ExcludedTable, slice: true}}
          - {column: "connector*.signal_table", go_type: &tableID github.com/headgate-cdc/headgate/connectors.TableID}
          - {column: topics.table_id, go_type: *tableID}
          - {column: topics.kind, go_type: {type: TopicKind}}
          - {column: topics.metadata_kind, go_type: github.com/headgate-cdc/headgate/connectors.MetadataKind}
          - {column: topics.choice, go_type: github.com/headgate-cdc/headgate/connectors.Choice}
          - {column: topics.binding, go_type: {import: github.com/headgate-cdc/headgate/connectors, type: Binding, pointer: true}}
          - {column: topics.kept_from, go_type: *connectorID}
          - {column: purges.progress, go_type: {import: github.com/headgate-cdc/headgate/connectors, type: PurgeProgress, pointer: true}}
          - {column: purges.connector_id, go_type: *connectorID}
          - {column: resolved_specs.connector_id, go_type: *connectorID}
          - {column: resolved_specs.body, go_type: github.com/headgate-cdc/headgate/connectors.ResolvedSpec}
          - {column: commands.connector_id, go_type: *connectorID}
          - {column: commands.body, go_type: github.com/headgate-cdc/headgate/connectors.Command}
          - {column: verifications.connector_id, go_type: *connectorID}
          - {column: verifications.result, go_type: {import: github.com/headgate-cdc/headgate/connectors, type: Verification, pointer: true}}
          - {column: samples.connector_id, go_type: *connectorID}
