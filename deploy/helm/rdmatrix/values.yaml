# Built from deploy/Dockerfile, and pushed to a registry of yours.
image: rdmatrix:0.2.0
imagePullSecrets: []

agent:
  # The nodes that get an agent, and that the gate tests. Empty means all nodes.
  nodeSelector: {}
  # Nodes are tested before they are admitted, when they may still be tainted.
  tolerations:
    - operator: Exists
  # The resource that your RDMA device plugin offers, such as rdma/hca_shared_devices_a.
  # Without one, the agent is privileged, since it could not open the cards otherwise.
  rdmaResource: ""
  resources: {}

# Where the signer, the coordinator, the gate and the watch run. Root on these nodes can speak for every node,
# so choose nodes that you trust.
control:
  nodeSelector: {}
  tolerations: []
  resources: {}

# The coordinator's volume, which keeps the reports. An empty className takes the cluster's default.
storage:
  size: 20Gi
  className: ""

gate:
  # A label selector, such as "rack=7", for some of the agents' nodes. Empty means all of them.
  nodes: ""
  # A label selector for nodes in production. The others are tested against them, and only the others are marked.
  referenceNodes: ""
  # In cron's form. Without one, the gate runs only when you start it.
  schedule: ""
  timeout: 30min
  # The text of a policy: --set-file gate.policy=policy.toml
  policy: ""
  # More options of `rdmatrix run`, such as [--probes=reach].
  options: []
  # Whether to label each node with its verdict.
  label: false
  # NoSchedule, PreferNoSchedule or NoExecute taints each bad node.
  taintEffect: ""

watch:
  # Whether to keep probing at a low rate. The Service RELEASE-watch then has its page and its metrics, on port 9469.
  enabled: false
  # A label selector for some of the agents' nodes. Empty means all of them.
  nodes: ""
  # The text of a policy, for its waivers and its limits: --set-file watch.policy=policy.toml
  policy: ""
  # More options of `rdmatrix watch`, such as [--tclass=106].
  options: []

# A container starts again, with a new certificate, in the last day of its old one.
certificateDays: 365
