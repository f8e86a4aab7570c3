version: "2"
sql:
  - engine: postgresql
    schema: [migrations, store/river_job.sql]
    queries: store/queries
    gen:
      go:
        package: db
        out: store/db
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        overrides:
          - db_type: timestamptz
            go_type: time.Time
          - db_type: timestamptz
            nullable: true
            go_type: {import: time, type: Time, pointer: true}
          - db_type: date
            go_type: time.Time
