apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [objects.yaml]
configMapGenerator:
  - name: settings
    behavior: merge
    literals: [CROPSCOUT_S3_ENDPOINT=http://objects:9000]
