# Who may reach fitstore. Give the label `fitstore/client` to each pod that fits, promotes or audits,
# and change `monitoring` to the namespace of your Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fitstore-hub
spec:
  podSelector:
    matchLabels: {fitstore/role: hub}
  # With no rule for egress, the hub can open no connection, and it needs none.
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {fitstore/role: follower}
        - podSelector:
            matchExpressions: [{key: fitstore/client, operator: Exists}]
      ports: [{port: 50051}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9464}]
---
# A follower shares its pod with a model server, so this closes only the port of its metrics.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fitstore-followers
spec:
  podSelector:
    matchLabels: {fitstore/role: follower}
  policyTypes: [Ingress]
  ingress:
    # Policies only add to one another. If you have one for the model server's ports, remove this rule.
    - ports: [{port: 1, endPort: 9463}, {port: 9465, endPort: 65535}]
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: 9464}]
