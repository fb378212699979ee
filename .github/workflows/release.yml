# A tag such as v0.1.0 makes a draft release with the wheel, the bundle and the install scripts. Not yet run.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(PYTHONPATH=src python -c 'import haltpoint; print(haltpoint.__version__)')"
      - name: Allow attaching by process id
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes gdb
          sudo sysctl kernel.yama.ptrace_scope=0
      - run: npm install --global @anthropic-ai/mcpb@2.1.2
      - name: Test, which validates the bundle too
        run: python scripts/test.py
      - name: Build
        run: |
          pipx run build
          python scripts/bundle.py
          cp scripts/install.sh scripts/install.ps1 dist/
          cd dist && sha256sum -- * >SHA256SUMS
      - name: Install the wheel, and build the image
        run: |
          HALTPOINT_BIN_DIR=$RUNNER_TEMP/bin sh dist/install.sh dist/*.whl
          docker build --tag haltpoint .
          docker run --rm haltpoint --version
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/

  release:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
