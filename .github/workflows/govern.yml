name: govern
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.govern.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - id: govern
        uses: ./
