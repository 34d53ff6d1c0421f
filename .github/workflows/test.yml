name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - name: Keep the engines that the tests fetch
        uses: actions/cache@v4
        with:
          path: ~/.cache/drover
          key: tools-${{ runner.os }}-${{ hashFiles('src/cli/tools.ts', 'src/cli/pulumi/tools.ts', 'tools/*/go.mod') }}
      - run: .ci/run
