# A model server with fitstore as a native sidecar (Kubernetes 1.29 or later).
#
# This is a StatefulSet so that the sidecar's store outlives its pod. With an emptyDir, a pod that
# is deleted while the hub is down would take its last audit records with it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: churn-model
spec:
  serviceName: churn-model
  replicas: 3
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {app: churn-model}
  template:
    metadata:
      labels: {app: churn-model, fitstore/role: follower}
    spec:
      # The model server stops first. The sidecar then has 20 s to forward what is left.
      terminationGracePeriodSeconds: 90
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      automountServiceAccountToken: false
      initContainers:
        - name: fitstore
          image: fitstore:0.1.0
          restartPolicy: Always
          # It listens on loopback. Retention removes only records that the hub already has.
          args: ["serve", "--follow=fitstore-hub:50051", "--pipelines=churn", "--token-file=/run/secrets/follow", "--tls-ca=/run/tls/ca.crt", "--metrics=0.0.0.0:9464", "--json-logs", "--retain-size=1GiB", "--drain=20s"]
          ports:
            - {name: metrics, containerPort: 9464}
          # The model server starts only once the sidecar can serve. A gRPC probe cannot reach loopback.
          startupProbe:
            exec:
              command: ["fitstore", "health"]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            exec:
              command: ["fitstore", "health"]
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: ["fitstore", "health", "--live"]
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1536Mi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: store, mountPath: /var/lib/fitstore}
            - {name: tokens, mountPath: /run/secrets, readOnly: true}
            - {name: tls, mountPath: /run/tls, readOnly: true}
      containers:
        - name: model
          image: your-model-server:1
          # As any user but the sidecar's own and root, it may only transform.
          securityContext: {runAsUser: 10001}
          env:
            - {name: FITSTORE_SERVER, value: "127.0.0.1:50051"}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
      volumes:
        - {name: tokens, secret: {secretName: fitstore-tokens, items: [{key: follow, path: follow}]}}
        - {name: tls, secret: {secretName: fitstore-tls, items: [{key: ca.crt, path: ca.crt}]}}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
