# A study on a cluster, with an external database: docs/reference/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pingless
labels:
  - pairs: {app.kubernetes.io/part-of: pingless}
resources:
  - namespace.yaml
  - geoip.yaml
  - server.yaml
  - maintenance.yaml
  - proxy.yaml
images:
  - {name: pingless-server, newName: registry.example.org/pingless-server, newTag: 0.2.0}
  - {name: pingless-proxy, newName: registry.example.org/pingless-proxy, newTag: 0.2.0}
configMapGenerator:
  # The variables here are flags of `pingless`.
  - name: environment
    literals:
      - PINGLESS_HOST=study.example.org
      # The pods' addresses. Narrow it to your cluster's.
      - PINGLESS_TRUSTED_PROXY=10.0.0.0/8,172.16.0.0/12,192.168.0.0/16,100.64.0.0/10
      # What the database may grow to. Uploads stop a little short of it, so that volunteers can still leave.
      - PINGLESS_DATABASE_DISK=100GB
      - PINGLESS_LOG_FORMAT=json
patches:
  # What every pod shares.
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/securityContext
        value:
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
          sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]
      - {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
      - {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
