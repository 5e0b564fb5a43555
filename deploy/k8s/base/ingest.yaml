apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingest
  labels: {runs: cropscout, tier: service}
spec:
  replicas: 2
  selector:
    matchLabels: {app: ingest}
  template:
    metadata:
      labels: {app: ingest, tier: service}
    spec:
      containers:
        - name: main
          args: [serve, ingest, --host, 0.0.0.0, --port, "50051"]
          env:
            - {name: CROPSCOUT_WORKERS, value: "2"}
            - {name: CROPSCOUT_METRICS_PORT, value: "9091"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9091}
          startupProbe: {grpc: {port: 50051, service: liveness}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {grpc: {port: 50051, service: liveness}, timeoutSeconds: 5}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 2Gi}
---
# Headless, so that callers see every pod and take them in turn.
apiVersion: v1
kind: Service
metadata:
  name: ingest
spec:
  clusterIP: None
  selector: {app: ingest}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ingest
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: ingest}
