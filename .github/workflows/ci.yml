name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        backend: [keras, torch, chainer, jax]
    steps:
      - uses: actions/checkout@v4
        with:
          path: head
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install ./head
      - name: Measure base and head, interleaved
        shell: bash
        env:
          BACKEND: backends/${{ matrix.backend }}
          TASKS: iris,digits,head/.github/folding.toml
        # Each backend runs on the harness/worker of its own checkout, not on the installed one.
        # Exit code 4 is too little evidence within the budget. It is reported, and does not fail the build.
        run: |
          harness gate --task "$TASKS" --base "base/$BACKEND" --head "head/$BACKEND" --budget 900 |
            tee -a "$GITHUB_STEP_SUMMARY" || test $? = 4
