name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq debian-archive-keyring
      - run: sudo env "PATH=$PATH" bash .ci/run

  docker:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: make docker-demo
      - run: docker/smoke-test
      - if: failure()
        run: docker compose -f docker/compose.yaml -f docker/compose.demo.yaml logs --tail 200
