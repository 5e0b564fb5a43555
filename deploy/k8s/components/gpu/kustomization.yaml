apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# Triton puts a model on the GPU when it sees one, so the repository needs no change.
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: triton
      spec:
        replicas: 1
        strategy:
          rollingUpdate: {maxUnavailable: 1, maxSurge: 0}  # there may be no spare GPU
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: main
                resources:
                  limits: {nvidia.com/gpu: 1, memory: 8Gi}
    target: {kind: Deployment, name: triton}
