# One instance of Silo, the maintained fork of MinIO.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: objects
spec:
  serviceName: objects
  selector:
    matchLabels: {app: objects}
  template:
    metadata:
      labels: {app: objects}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          image: pgsty/silo:RELEASE.2026-10-26T00-00-00Z
          args: [server, /data, --certs-dir, /tmp/certs]
          env:
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_CALLHOME_ENABLE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
            - name: MINIO_ROOT_USER
              valueFrom: {secretKeyRef: {name: cropscout, key: s3-access-key}}
            - name: MINIO_ROOT_PASSWORD
              valueFrom: {secretKeyRef: {name: cropscout, key: s3-secret-key}}
          ports:
            - {containerPort: 9000}
          livenessProbe: {httpGet: {path: /minio/health/live, port: 9000}, initialDelaySeconds: 30}
          readinessProbe: {httpGet: {path: /minio/health/cluster, port: 9000}, periodSeconds: 5}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 200Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: objects
spec:
  selector: {app: objects}
  ports:
    - {port: 9000}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: objects
spec:
  podSelector:
    matchLabels: {app: objects}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: app, operator: In, values: [gateway, ingest, detector, classifier, grader, geo]}]
      ports: [{port: 9000}]
