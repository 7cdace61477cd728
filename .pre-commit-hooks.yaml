- id: pipec-check
  name: pipec check
  description: Report the mistakes in .pipe sources.
  entry: pipec check
  language: python
  files: \.pipe$
  # One process reads each shared import once, and reports its mistakes once.
  require_serial: true

- id: pipec-fmt
  name: pipec fmt
  description: Format .pipe sources.
  entry: pipec fmt
  language: python
  files: \.pipe$
