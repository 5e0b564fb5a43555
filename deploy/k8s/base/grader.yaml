apiVersion: apps/v1
kind: Deployment
metadata:
  name: grader
  labels: {runs: cropscout, tier: service}
spec:
  replicas: 2
  selector:
    matchLabels: {app: grader}
  template:
    metadata:
      labels: {app: grader, tier: service}
    spec:
      containers:
        - name: main
          args: [serve, grader, --host, 0.0.0.0, --port, "50054"]
          env:
            - {name: CROPSCOUT_WORKERS, value: "4"}
            - {name: CROPSCOUT_METRICS_PORT, value: "9094"}
          ports:
            - {name: grpc, containerPort: 50054}
            - {name: metrics, containerPort: 9094}
          startupProbe: {grpc: {port: 50054, service: liveness}, periodSeconds: 2, failureThreshold: 30}
          livenessProbe: {grpc: {port: 50054, service: liveness}, timeoutSeconds: 5}
          readinessProbe: {grpc: {port: 50054}, periodSeconds: 5, timeoutSeconds: 5}
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {cpu: "1", memory: 1Gi}
---
# Headless, so that callers see every pod and take them in turn.
apiVersion: v1
kind: Service
metadata:
  name: grader
spec:
  clusterIP: None
  selector: {app: grader}
  ports:
    - {name: grpc, port: 50054, appProtocol: grpc}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: grader
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app: grader}
