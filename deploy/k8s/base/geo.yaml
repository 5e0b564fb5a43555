apiVersion: apps/v1
kind: Deployment
metadata:
  name: geo
  labels: {runs: cropscout, tier: service}
spec:
  replicas: 2
  selector:
    matchLabels: {app: geo}
  template:
    metadata:
      labels: {app: geo, tier: service}
    spec:
      containers:
        - name: main
          args: [serve, geo, --host, 0.0.0.0, --port, "50055"]
          env:
            - {name: CROPSCOUT_WORKERS, value: "2"}
            - {name: CROPSCOUT_METRICS_PORT, value: "9095"}
          ports:
            - {name: grpc, containerPort: 50055}
            - {name: metrics, containerPort: 9095}
          startupProbe: {grpc: {port: 50055, service: liveness}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {grpc: {port: 50055, service: liveness}, timeoutSeconds: 5}
          readinessProbe: {grpc: {port: 50055}, periodSeconds: 5, timeoutSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
---
# Headless, so that callers see every pod and take them in turn.
apiVersion: v1
kind: Service
metadata:
  name: geo
spec:
  clusterIP: None
  selector: {app: geo}
  ports:
    - {name: grpc, port: 50055, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: geo
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: geo}
