# To publish, set Settings > Pages > Source to "GitHub Actions" in the repository, once.
name: Book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    env:
      CITYBOOK_TEST_DATA: ${{ github.workspace }}/_data
      CITYBOOK_DATA: ${{ github.workspace }}/_data/published
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: sudo apt-get update && sudo apt-get install --yes fonts-noto-core fonts-noto-cjk
      - uses: actions/cache@v4
        with:
          path: _data/published
          key: published-${{ hashFiles('data/*/dataset.yml') }}
      # Without these data the tests of published figures would skip.
      - run: make downloads
      - run: make test
      - run: make test-slow
      - run: make book
      - name: Build the published edition, as published/ within the site
        run: |
          .venv/bin/citybook build --params editions/published.yml -o _build/published
          cp -r _build/published/html _build/html/published
      # Each edition carries its PDF too, as citybook.pdf.
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  lowest-versions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: make test-lowest

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: python -m pip install --constraint constraints.txt --editable ".[test]"
      - run: citybook build
      - run: citybook run compactness -o out
      - run: python -X utf8 -m pytest -m "not slow"

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
