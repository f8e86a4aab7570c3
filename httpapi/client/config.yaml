package: client
output: httpapi/client/client.gen.go
generate:
  client: true
  models: true
output-options:
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
compatibility:
  always-prefix-enum-values: true
