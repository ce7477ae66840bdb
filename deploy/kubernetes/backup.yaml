# Backs up the hub each night, and keeps the newest three copies. Each is a whole store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fitstore-backups
spec:
  accessModes: [ReadWriteOnce]
  # Room for those three and the one being made. Choose a class that does not fail with the hub's.
  resources:
    requests: {storage: 400Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fitstore-backup
spec:
  schedule: "17 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 43200
      # Status 3 means that the hub is damaged. Each further try would only make another damaged copy.
      podFailurePolicy:
        rules:
          - {action: FailJob, onExitCodes: {containerName: fitstore, operator: In, values: [3]}}
      template:
        metadata:
          labels: {fitstore/client: backup}
        spec:
          # Each try is then a new pod, whose name is a new directory.
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, seccompProfile: {type: RuntimeDefault}}
          automountServiceAccountToken: false
          # The backup comes first, so that old copies are removed only after it has succeeded.
          initContainers:
            - name: fitstore
              image: fitstore:0.1.0
              args: ["backup", "/backups/$(POD_NAME)", "--server=fitstore-hub:50051", "--token-file=/run/secrets/admin", "--tls-ca=/run/tls/ca.crt"]
              env:
                - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
              resources:
                requests: {cpu: 250m, memory: 512Mi}
                limits: {memory: 4Gi}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                - {name: tokens, mountPath: /run/secrets, readOnly: true}
                - {name: tls, mountPath: /run/tls, readOnly: true}
          containers:
            - name: prune
              image: busybox:1.37
              workingDir: /backups
              command: ["sh", "-c", "ls -t */fitstore-format | tail -n +4 | cut -d/ -f1 | xargs -r rm -r"]
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {memory: 128Mi}
              securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: backups, persistentVolumeClaim: {claimName: fitstore-backups}}
            - {name: tokens, secret: {secretName: fitstore-tokens, items: [{key: admin, path: admin}]}}
            - {name: tls, secret: {secretName: fitstore-tls, items: [{key: ca.crt, path: ca.crt}]}}
