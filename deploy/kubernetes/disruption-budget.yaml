apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: preheatd
  labels:
    app.kubernetes.io/name: preheatd
spec:
  maxUnavailable: 1
  # An outage of Postgres or Redis must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: preheatd
