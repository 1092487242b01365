# Three nodes, at memglass-0.memglass:11211 and so on. docs/operations.md says how to use this.

apiVersion: v1
kind: ConfigMap
metadata:
  name: memglass
data:
  memglass.toml: |
    listen = ["*"]
    memory = "1g"
    threads = 2
    max_connections = 4096
    metrics_host = "0.0.0.0"
    metrics_port = 9150
    snapshot = "/data/snapshot"
    # A node misses changes while it is down, so after longer than this it starts empty.
    snapshot_max_age = 120
    spill_dir = "/data"
    spill_size = "1g"
    plugin_stop_timeout = 60
---
apiVersion: v1
kind: Service
metadata:
  name: memglass
  labels: {app.kubernetes.io/name: memglass}
spec:
  # Headless, since clients pick the node by the key. A balancer would scatter each key over all.
  clusterIP: None
  # A node that is not ready keeps its name, so commands report it and do not just leave it out.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: memglass}
  ports:
    - {name: memcache, port: 11211}
    - {name: metrics, port: 9150}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: memglass
spec:
  serviceName: memglass
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: memglass}
  template:
    metadata:
      labels: {app.kubernetes.io/name: memglass}
    spec:
      # Long enough to save the snapshot, and then for plugins to catch up.
      terminationGracePeriodSeconds: 120
      # A service's variables, such as MEMGLASS_PORT, would be taken for settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 11211
        runAsGroup: 11211
        fsGroup: 11211
        # Otherwise each start would make the snapshot and the audit log readable by the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: memglass}
      containers:
        - name: memglass
          # Built from examples/Dockerfile. Put the name that you pushed it under here.
          image: memglass
          imagePullPolicy: IfNotPresent
          args: [--config, /etc/memglass/memglass.toml]
          ports:
            - {name: memcache, containerPort: 11211}
            - {name: metrics, containerPort: 9150}
          # It answers only once the snapshot has been loaded.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 3
          # Patient, since a restart under load makes the load worse.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # A live restart takes up to a quarter more than `memory`.
          resources:
            requests: {cpu: "1", memory: 1400Mi}
            limits: {memory: 1400Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/memglass, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: memglass}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 3Gi}
---
# The cache has no login, so only pods of its own namespace may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: memglass
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: memglass}
  ingress:
    - from: [{podSelector: {}}]
      ports: [{port: memcache}]
    - ports: [{port: metrics}]
