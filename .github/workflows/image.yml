# Rebuilds the worker's image, and releases it only if Trivy finds nothing grave that has a fix.
name: image

on:
  push:
    tags: ["v*"]
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Update what the image is made from
        run: |
          sudo apt-get update
          sudo apt-get install --yes python3-pip
          sudo apt-get upgrade --yes

      - name: Build
        env:
          # Trivy knows the distribution's Python by its package, and would not see another.
          QUARANTA_PYTHON: /usr/bin/python3
        run: |
          cargo build --release --locked -p quaranta
          pinned=$(target/release/quaranta image build --out worker-image)
          echo "worker-image.tar@${pinned##*@}" | tee worker-image.digest
          tar -C worker-image -cf worker-image.tar oci-layout index.json blobs

      - name: Gate on Trivy
        uses: aquasecurity/trivy-action@57a97c7e7821a5776cebc9bb87c984fa69cba8f1 # 0.35.0
        with:
          input: worker-image
          scanners: vuln
          severity: HIGH,CRITICAL
          ignore-unfixed: true
          exit-code: "1"

      - uses: actions/upload-artifact@v4
        with:
          name: worker-image
          path: worker-image.*
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: worker-image

      - name: Attach the image to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" worker-image.tar worker-image.digest
