# Needs a Secret named preheatd: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/deployment.yaml
  - kubernetes/service.yaml
  - kubernetes/disruption-budget.yaml
images:
  # Add newName with the place where you pushed the image.
  - name: preheatd
    newTag: dev
