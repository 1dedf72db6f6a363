name: The action
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          candidate: tests/formats/version-1/bundle
          baseline: tests/formats/version-1/bundle
          data: recipes/reviews/dev.tsv
          options: |
            --min-agreement=100
            --max-size=1
