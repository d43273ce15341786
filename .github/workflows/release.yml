# Builds the archive, tries it as an ordinary user, and attaches it to the tag's release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo install --locked cargo-deny@0.19.0
      - run: cargo deny --locked check

  build:
    # The binary needs the C library that it was built with, or a later one.
    runs-on: ubuntu-24.04
    container: rust:1.95-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - run: scripts/release dist

      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "dist/quaranta-${GITHUB_REF_NAME#v}-x86_64-linux.tar.gz"

      - uses: actions/upload-artifact@v4
        with:
          name: archive
          path: dist
          if-no-files-found: error

  try:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: archive
          path: dist

      - name: Install it, and assemble a specimen
        run: |
          (cd dist && sha256sum --check ./*.sha256)
          sudo tar -xzf dist/*.tar.gz -C /usr/local --strip-components=1 --no-overwrite-dir
          install -D specimens/undeclared-destination/honest.py acme-notes/server.py
          cp specimens/lib/tiny_mcp.py acme-notes

      - name: Trace it with the action
        uses: ./
        with:
          binary: /usr/local/bin/quaranta
          source: ./acme-notes
          options: --offline --api api.acme.example
          upload: "false"

  release:
    if: github.ref_type == 'tag'
    needs: [dependencies, try]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: archive
          path: dist

      - name: Attach the archive to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # The image workflow may make the release at the same moment.
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes || gh release view "$GITHUB_REF_NAME"
          gh release upload "$GITHUB_REF_NAME" dist/*
