# A GitHub Actions workflow for the generator of docs/tutorial.md.
name: generator
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.14", cache: pip}
      - run: pip install -r requirements.txt
      - run: synthgrid check-generator spec.yaml
      - run: synthgrid run spec.yaml --out results
      - run: synthgrid check results --baseline baseline --junit gate.xml --markdown gate.md
      - if: always() && hashFiles('gate.md') != ''
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with: {name: gate, path: gate.xml, if-no-files-found: ignore}
