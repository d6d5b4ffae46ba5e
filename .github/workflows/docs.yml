name: Docs

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  site:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: pip install ".[docs]"
      - run: bash .ci/site
      - uses: actions/upload-artifact@v7
        with:
          name: site
          path: build/site
