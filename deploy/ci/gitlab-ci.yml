# Admits new hosts. It needs a runner that has rdmatrix and can ssh to the hosts, and policy.toml in the repository.
variables:
  HOSTS:
    description: The new hosts, such as gpu[17-24]
  REFERENCE:
    description: Hosts in production

gate:
  tags: [cluster]
  script:
    - rdmatrix run --hosts="$HOSTS" --reference="$REFERENCE" --policy policy.toml --timeout 30min --out matrix
  artifacts:
    when: always
    paths: [matrix]
    reports:
      junit: matrix/junit.xml
