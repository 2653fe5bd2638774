# Uploads, pages and the API. A replica keeps nothing of its own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: server
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: server}
  template:
    metadata:
      labels: {app.kubernetes.io/name: server}
    spec:
      initContainers:
        # Copies the look-up files before the server starts, and newer ones daily.
        - name: geoip
          image: pingless-server
          restartPolicy: Always
          command: [pingless, geoip, update, --repeat, "--copy-from=http://geoip:8000"]
          volumeMounts:
            - {name: geoip, mountPath: /srv/files/geoip}
          startupProbe:
            exec:
              command: [ls, -L, /srv/files/geoip/asn.mmdb, /srv/files/geoip/country.mmdb]
            periodSeconds: 2
            failureThreshold: 300
          resources:
            requests: {cpu: 10m, memory: 128Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      containers:
        - name: server
          image: pingless-server
          command:
            - pingless
            - serve
            - --no-maintenance
            - --settings=/study/study.toml
            - --public-url=https://$(PINGLESS_HOST)
            - --geoip=/srv/files/geoip
            - --metrics=0.0.0.0:9464
          envFrom:
            - configMapRef: {name: environment}
            - secretRef: {name: secrets}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9464}
          volumeMounts:
            - {name: study, mountPath: /study, readOnly: true}
            - {name: geoip, mountPath: /srv/files/geoip, readOnly: true}
          # No liveness probe: a server outlasts its database's absence, and a restart would not help.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 10
          # Time for the proxy to learn that this replica is going.
          lifecycle:
            preStop:
              exec: {command: [sleep, "10"]}
          resources:
            requests: {cpu: "1", memory: 512Mi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes:
        - {name: study, secret: {secretName: study}}
        - {name: geoip, emptyDir: {}}
---
# Headless: the proxy spreads calls over the replicas itself, where one address would pin its connection to one.
apiVersion: v1
kind: Service
metadata:
  name: server
spec:
  clusterIP: None
  # The servers listen on IPv4, whichever family the cluster has first.
  ipFamilies: [IPv4]
  selector: {app.kubernetes.io/name: server}
  ports:
    - {name: grpc, port: 50051}
    - {name: http, port: 8000}
    - {name: metrics, port: 9464}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: server
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: server}
---
# The servers believe any pod's X-Forwarded-For, so only the proxy may call them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: server
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: server}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: proxy}
      ports: [{port: grpc}, {port: http}]
    - from:
        - namespaceSelector: {}
      ports: [{port: metrics}]
