# The hub. It needs two secrets:
#   fitstore-tokens  with the keys admin and follow, each a file of tokens
#   fitstore-tls     with tls.crt, tls.key and ca.crt, for the name fitstore-hub
apiVersion: v1
kind: Service
metadata:
  name: fitstore-hub
spec:
  selector: {app: fitstore-hub}
  # A hub that is not ready, say with a full disk, must still take a rollback to its followers.
  publishNotReadyAddresses: true
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fitstore-hub
spec:
  serviceName: fitstore-hub
  # There is no consensus: one hub, which Kubernetes restarts. Followers serve meanwhile.
  replicas: 1
  selector:
    matchLabels: {app: fitstore-hub}
  template:
    metadata:
      labels: {app: fitstore-hub, fitstore/role: hub}
    spec:
      terminationGracePeriodSeconds: 30
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: fitstore
          image: fitstore:0.1.0
          # The hub keeps the whole fleet's audit trail, for 400 days or until it fills 70% of the volume.
          args: ["serve", "--listen=0.0.0.0:50051", "--metrics=0.0.0.0:9464", "--json-logs", "--admin-tokens=/run/secrets/admin", "--follow-tokens=/run/secrets/follow", "--server-cert=/run/tls/tls.crt", "--server-key=/run/tls/tls.key", "--retain-for=400d", "--retain-size=70GiB"]
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          startupProbe:
            exec:
              command: ["fitstore", "health", "--live"]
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
          # `--memory` follows this limit.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 8Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: store, mountPath: /var/lib/fitstore}
            - {name: tokens, mountPath: /run/secrets, readOnly: true}
            - {name: tls, mountPath: /run/tls, readOnly: true}
      # fitstore does not call Kubernetes, and the account's token would be mounted inside /run/secrets.
      automountServiceAccountToken: false
      volumes:
        - {name: tokens, secret: {secretName: fitstore-tokens}}
        - {name: tls, secret: {secretName: fitstore-tls}}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100Gi}
