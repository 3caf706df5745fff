# For .github/workflows. The runner is a machine that has gpufleet and can log in to the servers.
# It runs on pushes alone, which only those who may write can make. For strangers' pull requests, use 'gpufleet serve'.
name: GPU tests

on: push

permissions:
  contents: read

jobs:
  test:
    runs-on: self-hosted
    steps:
      # Annotations get their files from this checkout.
      - uses: actions/checkout@v5
      # The configuration lies outside the checkout, so that its history outlasts the job.
      - name: Test on the fleet
        run: gpufleet run -c ~/gpufleet/remoteTesting.conf --ref "$GITHUB_SHA" --html report.html --markdown summary.md
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gpufleet-report
          path: |
            report.html
            summary.md
