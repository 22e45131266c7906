# Admits new hosts. It needs a runner that has rdmatrix and can ssh to the hosts, and policy.toml in the repository.
name: Admit hosts
on:
  workflow_dispatch:
    inputs:
      hosts:
        description: The new hosts, such as gpu[17-24]
        required: true
      reference:
        description: Hosts in production
        required: true
permissions:
  contents: read
jobs:
  gate:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Test the hosts
        env:
          HOSTS: ${{ inputs.hosts }}
          REFERENCE: ${{ inputs.reference }}
        run: rdmatrix run --hosts="$HOSTS" --reference="$REFERENCE" --policy policy.toml --timeout 30min --out matrix
      - name: Show the findings
        if: always()
        run: cat matrix/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: matrix
          path: matrix
