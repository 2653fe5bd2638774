# Downloads the look-up files once for all servers. A new server then starts while their maker is down, or the day's
# downloads are used up.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: geoip
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: geoip}
  template:
    metadata:
      labels: {app.kubernetes.io/name: geoip}
    spec:
      terminationGracePeriodSeconds: 5
      containers:
        - name: update
          image: pingless-server
          command: [pingless, geoip, update, --repeat]
          envFrom:
            - secretRef: {name: secrets}
          volumeMounts:
            - {name: geoip, mountPath: /srv/files/geoip}
          readinessProbe:
            exec:
              command: [ls, -L, /srv/files/geoip/asn.mmdb, /srv/files/geoip/country.mmdb]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        - name: files
          image: pingless-server
          command: [python, -m, http.server, --directory=/srv/files/geoip, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          volumeMounts:
            - {name: geoip, mountPath: /srv/files/geoip, readOnly: true}
          readinessProbe:
            httpGet: {path: /, port: http}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - {name: geoip, persistentVolumeClaim: {claimName: geoip}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: geoip
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: geoip
spec:
  ipFamilies: [IPv4]
  selector: {app.kubernetes.io/name: geoip}
  ports:
    - {name: http, port: 8000}
---
# GeoLite2 may not be passed on.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: geoip
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: geoip}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: server}
      ports: [{port: http}]
