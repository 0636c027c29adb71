# Another project, so that synthetic records never share a volume with real ones.
name: polarwatch-demo

services:
  demo:
    extends:
      file: compose.yaml
      service: bluesky
    profiles: !reset []
    command: [python, -m, polarwatch.streams.demo_feed]

  # Nobody is told of the planted spike, and no real feed runs.
  worker:
    environment:
      POLARWATCH_NOTIFY: ""
      POLARWATCH_WORDS_MINUTES: "0.3"
      POLARWATCH_WORDS_EPOCHS: "0"
    volumes: [./demo.toml:/study.toml:ro]
  setup:
    environment:
      POLARWATCH_GRAFANA_CONTACT: ""
  bluesky: !reset
  third-eye: !reset
  x: !reset

  grafana:
    environment:
      GF_SERVER_ROOT_URL: http://localhost:3001/
    ports: !override ["127.0.0.1:3001:3000"]
