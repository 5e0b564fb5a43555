apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [autoscalers.yaml]
patches:
  # Otherwise each apply would undo the autoscaler's choice.
  - patch: '[{"op": "remove", "path": "/spec/replicas"}]'
    target: {kind: Deployment, name: gateway|ingest|detector}
