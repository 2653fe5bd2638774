# The ledger of withdrawals, backups, retention, rollups, incidents and the archive, once for all servers.
# To notify the team of incidents, put PINGLESS_NOTIFY in the secret `secrets`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: maintenance
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: maintenance}
  template:
    metadata:
      labels: {app.kubernetes.io/name: maintenance}
    spec:
      containers:
        - name: maintenance
          image: pingless-server
          command: [pingless, maintain]
          env:
            - {name: PINGLESS_LEDGER, value: /srv/files/withdrawals.ledger}
            - {name: PINGLESS_BACKUPS, value: /srv/backups}
          envFrom:
            - configMapRef: {name: environment}
            - secretRef: {name: secrets}
          volumeMounts:
            - {name: files, mountPath: /srv/files}
            - {name: backups, mountPath: /srv/backups}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - {name: files, persistentVolumeClaim: {claimName: files}}
        - {name: backups, persistentVolumeClaim: {claimName: backups}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: files
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
